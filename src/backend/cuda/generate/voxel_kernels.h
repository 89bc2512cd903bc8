#pragma once

#include <span>

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/voxel_stages.h"

namespace pointmill::cuda {

Kernel grid_kernel(const Program& program, ValueId grid);
/// For some curves, or for some taps.
Kernel jobs_kernel(const Program& program, std::span<const ValueId> jobs);
Kernel attention_kernel(const Program& program, const Stage& stage, const Packing& packing);

}  // namespace pointmill::cuda
