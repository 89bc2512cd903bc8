#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/gpu.h"
#include "backend/lifetimes.h"

namespace pointmill::cuda {

/// The most tiles that the rows can take, however the points are divided among the clouds.
std::int64_t max_tiles(const Program& program, RowSetId rows, std::int64_t points,
                       std::int64_t clouds);

/// Holds every stored value of a call.
class Workspace {
 public:
  Workspace(const Gpu& gpu, const Generated& code);

  /// Gives each value its place for a batch of this size, and grows if it has to. A call that
  /// brings memory for all outputs needs none for them here.
  void arrange(std::int64_t points, std::int64_t clouds, bool with_outputs);

  /// The same for what lives on voxels, whose values take each other's places. `rows` is by row
  /// set. It comes after `arrange`, and leaves the grids as they are.
  void arrange_voxels(std::span<const std::int64_t> rows);

  float* operator[](Binding binding) const;
  /// Of the points, or of a level of voxels.
  CloudStart* starts(RowSetId rows = point_rows) const;
  /// The flags are the start of what a call clears first: one for each cloud whose input is not
  /// finite, then one for each that overflows. The max pools follow them.
  unsigned* non_finite() const { return reinterpret_cast<unsigned*>(memory_.data()); }
  char* cleared_end() const { return memory_.data() + cleared_bytes_; }
  std::size_t cleared_bytes() const { return cleared_bytes_; }

 private:
  static std::size_t index_of(Binding binding) {
    return binding.value * Binding::forms + binding.form;
  }
  std::size_t& offset(Binding binding) { return offsets_[index_of(binding)]; }
  std::vector<Binding>& list_for(Binding binding, const Generated& code);
  bool lives_on_voxels(Binding binding) const;

  const Program& program_;
  std::vector<Binding> max_pools_;
  std::vector<Binding> handed_;  ///< Cleared too, for a single cloud.
  std::vector<Binding> others_;
  std::vector<std::size_t> offsets_;
  std::size_t cleared_bytes_ = 0;
  std::size_t starts_ = 0;
  DeviceMemory memory_;

  std::vector<Binding> outputs_;
  DeviceMemory output_memory_;

  std::vector<ValueId> grids_;  ///< By row set.
  std::vector<Binding> on_voxels_;
  std::vector<Lifetime> lifetimes_;  ///< Of those, in kernels.
  std::vector<Lifetime*> scratch_;
  std::vector<std::int64_t> placed_rows_;  ///< Empty while the places are not valid.
  DeviceMemory voxel_memory_;
};

}  // namespace pointmill::cuda
