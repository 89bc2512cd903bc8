#pragma once

#include <vector>

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/target.h"
#include "program/stages.h"

namespace pointmill::cuda {

struct Generated {
  StagedProgram staged;
  std::vector<Kernel> kernels;  ///< In the order of launch.
};

/// Those that such a card has instructions for, widest first.
std::vector<Precision> precisions(const Architecture& architecture);

/// Lowers a planned program, cuts it into stages and writes their kernels. It needs no GPU and no
/// NVRTC.
Generated generate(const Program& program, const Architecture& architecture);

}  // namespace pointmill::cuda
