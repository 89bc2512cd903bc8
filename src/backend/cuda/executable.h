#pragma once

#include <vector>

#include "backend/backend.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/gpu.h"

namespace pointmill::cuda {

/// How a kernel on tiles is spread over the card.
struct TileChoice {
  int groups = 2;        ///< In a block.
  int blocks = 1;        ///< On a multiprocessor.
  bool preload = false;  ///< Whether a pooled product's weights go to shared memory first.
};

/// A kernel on the device, with its constants.
struct LoadedKernel {
  Resource module;
  Handle function = nullptr;
  DeviceMemory constants;
  int resident_blocks = 1;  ///< How many of its largest blocks a multiprocessor holds at once.
  TileChoice for_few;
  TileChoice for_many;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Gpu& own_gpu, Generated own_code);

  std::string hardware() const override;
  const StagedProgram* staged() const override { return &code.staged; }
  std::unique_ptr<Runner> make_runner() const override;

  const Gpu& gpu;
  Generated code;
  std::vector<LoadedKernel> loaded;  ///< One for each of `code.kernels`.
};

}  // namespace pointmill::cuda
