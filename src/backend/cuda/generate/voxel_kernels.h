#pragma once

#include "backend/cuda/generate/kernel.h"

namespace pointmill::cuda {

/// For a grid, taps, a curve or an attention.
Kernel voxel_kernel(const Program& program, ValueId value);

}  // namespace pointmill::cuda
