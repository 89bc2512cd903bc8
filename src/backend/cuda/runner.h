#pragma once

#include <vector>

#include "backend/cuda/executable.h"
#include "backend/cuda/workspace.h"

namespace pointmill::cuda {

class GpuRunner final : public Runner {
 public:
  explicit GpuRunner(const GpuExecutable& executable);

  void reserve(std::int64_t points, std::int64_t clouds) override;
  Faults run(const Call& call) override;
  void enqueue(const Call& call, void* stream) override;
  Faults check(void* stream) override;
  std::vector<double> time(const Call& call, int samples, int burst) override;
  std::vector<double> time_stages(const Call& call, int calls) override;

  /// The same call with its inputs on the device, and its outputs in the workspace.
  Call upload(const Call& call);
  /// Like `time`, for the first `kernels` of an uploaded call.
  std::vector<double> time_kernels(const Call& call, std::size_t kernels, int samples, int burst);

 private:
  /// How a call learns the rows of its voxel levels.
  enum class Counting { assume_most, wait, as_before };

  /// Launches the first `kernels` of a call.
  void launch(const Call& call, Handle stream, std::size_t kernels, Counting counting);
  void launch_kernel(const Call& call, Handle stream, std::size_t index);
  void assume_most_rows(std::int64_t points, std::int64_t clouds);
  void count_voxels(Handle stream);
  float* address(const Call& call, Binding binding) const;

  const GpuExecutable& executable_;
  const Program& program_;
  Resource stream_;
  DeviceMemory status_;
  Workspace workspace_;
  std::vector<DeviceMemory> uploads_;  ///< The inputs, then the offsets.
  std::vector<const float*> uploaded_inputs_;
  std::vector<float*> no_outputs_;
  std::vector<const void*> addresses_;
  std::size_t grid_kernels_ = 0;    ///< The kernels up to the last that makes a grid.
  std::vector<std::int64_t> rows_;  ///< Of each row set, or the most that there can be.
};

}  // namespace pointmill::cuda
