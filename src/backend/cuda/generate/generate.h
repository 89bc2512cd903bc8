#pragma once

#include <vector>

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/target.h"
#include "program/stages.h"

namespace pointmill::cuda {

struct Generated {
  Target target;
  StagedProgram staged;
  std::vector<Kernel> kernels;  ///< In the order of launch.
};

/// Lowers a program, cuts it into stages and writes their kernels. It needs no GPU and no NVRTC.
Generated generate(const Program& program, const Target& target);

}  // namespace pointmill::cuda
