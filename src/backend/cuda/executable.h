#pragma once

#include <vector>

#include "backend/backend.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/cache.h"
#include "backend/cuda/runtime/gpu.h"

namespace pointmill::cuda {

/// How a kernel is spread over the card.
struct LaunchChoice {
  int groups = 2;      ///< In a block that works on tiles.
  int blocks = 1;      ///< Of those, on a multiprocessor.
  bool polls = false;  ///< Whether a per-cloud linear watches for its input.
};

/// A kernel on the device, with its constants.
struct LoadedKernel {
  Resource module;
  Handle function = nullptr;
  const char* constants = nullptr;
  int resident_blocks = 1;  ///< How many of its largest blocks a multiprocessor holds at once.
  LaunchChoice for_few;
  LaunchChoice for_many;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Gpu& own_gpu, Generated own_code, const CacheEntries& carried, bool tuned);

  std::string hardware() const override;
  double rated_speed() const override;
  const StagedProgram* staged() const override { return &code.staged; }
  std::unique_ptr<Runner> make_runner() const override;

  const Gpu& gpu;
  Generated code;
  DeviceMemory constants;  ///< Of all kernels, since the driver rounds each allocation up.
  std::vector<LoadedKernel> loaded;  ///< One for each of `code.kernels`.
  CacheEntries cache;                ///< The cubins and launch shapes in use.
};

}  // namespace pointmill::cuda
