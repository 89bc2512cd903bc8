#include "backend/cuda/launch_shape.h"

#include <algorithm>

#include "backend/cuda/workspace.h"
#include "base/arithmetic.h"

namespace pointmill::cuda {
namespace {

LaunchConfig shape(std::int64_t across, std::int64_t down, int threads, int shared_bytes = 0) {
  const auto at_least_one = [](std::int64_t blocks) {
    return static_cast<unsigned>(std::max<std::int64_t>(blocks, 1));
  };
  return {{at_least_one(across), at_least_one(down), 1},
          {static_cast<unsigned>(threads), 1, 1},
          static_cast<unsigned>(shared_bytes)};
}

LaunchConfig tile_shape(const Kernel& kernel, std::int64_t tiles, int resident_blocks,
                        int multiprocessors) {
  const bool splits = kernel.channel_blocks > 1;
  const int groups = splits || tiles > multiprocessors ? max_groups : 1;
  const std::int64_t rounds = divide_up<std::int64_t>(tiles, groups);
  int parts = 1;
  while (rounds * parts * 2 <= multiprocessors && parts * 2 * groups <= kernel.channel_blocks) {
    parts *= 2;
  }
  return shape(std::min<std::int64_t>(rounds, resident_blocks), parts, groups * group_threads,
               kernel.shared_bytes + groups * kernel.group_shared_bytes);
}

}  // namespace

LaunchConfig launch_shape(const GpuExecutable& executable, std::size_t kernel_index,
                          std::int64_t points, std::int64_t clouds, std::size_t cleared_bytes) {
  const Kernel& kernel = executable.code.kernels[kernel_index];
  const int resident = executable.loaded[kernel_index].resident_blocks;
  const int multiprocessors = executable.gpu.multiprocessors;
  switch (kernel.kind) {
    case KernelKind::plan_batch: {
      constexpr std::size_t bytes_for_a_block = std::size_t{plan_threads} * 64;
      const auto clearing = static_cast<std::int64_t>(divide_up(cleared_bytes, bytes_for_a_block));
      return shape(1 + std::min<std::int64_t>(clearing, multiprocessors), 1, kernel.threads);
    }
    case KernelKind::point_tiles:
      return tile_shape(kernel, max_tiles(points, clouds), resident, multiprocessors);
    case KernelKind::cloud_tiles:
      return tile_shape(kernel, divide_up<std::int64_t>(clouds, tile_rows), resident,
                        multiprocessors);
    case KernelKind::cloud_linear:
      return shape(kernel.channel_blocks,
                   std::min<std::int64_t>(divide_up<std::int64_t>(clouds, cloud_block_clouds),
                                          resident / kernel.channel_blocks),
                   kernel.threads);
    case KernelKind::finish_sums: return shape(clouds, kernel.channel_blocks, kernel.threads);
  }
  return {};
}

}  // namespace pointmill::cuda
