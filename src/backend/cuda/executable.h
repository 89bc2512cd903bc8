#pragma once

#include <vector>

#include "backend/backend.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/gpu.h"

namespace pointmill::cuda {

/// A kernel on the device, with its constants.
struct LoadedKernel {
  Resource module;
  Handle function = nullptr;
  DeviceMemory constants;
  int resident_blocks = 1;  ///< How many of its largest blocks the card holds at once.
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Gpu& own_gpu, Generated own_code);

  std::string hardware() const override;
  std::unique_ptr<Runner> make_runner() const override;

  const Gpu& gpu;
  Generated code;
  std::vector<LoadedKernel> loaded;  ///< One for each of `code.kernels`.
};

}  // namespace pointmill::cuda
