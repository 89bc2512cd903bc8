#pragma once

#include <cstdint>

#include "backend/cuda/executable.h"

namespace pointmill::cuda {

/// The grid and block of a kernel for a batch. Every shape of a kernel gives the same bytes.
LaunchConfig launch_shape(const GpuExecutable& executable, std::size_t kernel_index,
                          std::int64_t points, std::int64_t clouds, std::size_t cleared_bytes);

}  // namespace pointmill::cuda
