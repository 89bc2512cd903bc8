#pragma once

#include <cstdint>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/executable.h"

namespace pointmill::cuda {

struct LaunchShape {
  LaunchConfig config;
  Launch launch;
};

/// How a kernel is launched for a batch of this size. Every shape gives the same bytes.
LaunchShape launch_shape(const GpuExecutable& executable, std::size_t kernel_index,
                         std::span<const std::int64_t> rows, std::size_t cleared_bytes);

}  // namespace pointmill::cuda
