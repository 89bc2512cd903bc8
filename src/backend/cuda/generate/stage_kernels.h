#pragma once

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/value_writer.h"

namespace pointmill::cuda {

/// A stage as a kernel on tiles of rows. It first flags the clouds for which one of the inputs in
/// `checked` is not finite.
Kernel tile_kernel(const Program& program, const Stage& stage, const std::vector<ValueId>& checked,
                   const Target& target, Tiling tiling);

/// A stage that is one linear on clouds, with the elementwise work before it.
Kernel cloud_linear_kernel(const Program& program, const Stage& stage, const Target& target);

Kernel finish_sums_kernel(const Program& program, ValueId pool);
Kernel plan_batch_kernel();

}  // namespace pointmill::cuda
