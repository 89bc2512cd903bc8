#include "backend/cuda/launch_shape.h"

#include <algorithm>

#include "backend/cuda/generate/search_kernels.h"
#include "backend/cuda/workspace.h"
#include "base/arithmetic.h"

namespace pointmill::cuda {
namespace {

LaunchConfig grid(std::int64_t across, std::int64_t down, int threads, int shared_bytes = 0) {
  const auto at_least_one = [](std::int64_t blocks) {
    return static_cast<unsigned>(std::max<std::int64_t>(blocks, 1));
  };
  return {{at_least_one(across), at_least_one(down), 1},
          {static_cast<unsigned>(threads), 1, 1},
          static_cast<unsigned>(shared_bytes)};
}

void shape_tiles(LaunchShape& shape, const Gpu& gpu, const Kernel& kernel,
                 const LoadedKernel& loaded, std::int64_t tiles) {
  // Too few to give every multiprocessor a full block of its own.
  const bool few = tiles <= std::int64_t{gpu.multiprocessors} * max_groups;
  const LaunchChoice choice = few ? loaded.for_few : loaded.for_many;
  const int shared_limit = gpu.architecture.shared_bytes;
  const int room = gpu.multiprocessors * choice.blocks;
  const int groups = few && tiles > room ? max_groups : choice.groups;
  const std::int64_t rounds = divide_up<std::int64_t>(tiles, groups);

  // Multiprocessors that no tile is left for take shares of a pooled product's channels, or of the
  // turns.
  const int most_shares = std::max(kernel.turns, divide_up(kernel.channel_blocks, groups));
  const auto shares = static_cast<int>(
      std::clamp<std::int64_t>(room / std::max<std::int64_t>(rounds, 1), 1, most_shares));
  const int chunks = round_up(divide_up(kernel.pooled_chunks, shares), groups);
  const int down = chunks == 0 ? shares : divide_up(kernel.pooled_chunks, chunks);
  int shared_bytes = kernel.shared_bytes + groups * kernel.group_shared_bytes;
  // Blocks that start early go wherever there is room, two to a multiprocessor while others idle,
  // unless each takes over half of the shared memory.
  if (choice.blocks == 1) shared_bytes = std::max(shared_bytes, shared_limit / 2 + 1024);
  shape.launch.groups = groups;
  shape.launch.block_chunks = chunks;
  shape.config = grid(std::min<std::int64_t>(rounds, room), down,
                      kernel.threads + groups * group_threads, shared_bytes);
}

// Single groups reach twice as many multiprocessors, while there are any to reach.
void shape_voxel_tiles(LaunchShape& shape, const Gpu& gpu, const Kernel& kernel,
                       const LoadedKernel& loaded, std::int64_t tiles) {
  const int groups = tiles * kernel.column_blocks <= gpu.multiprocessors ? 1 : max_groups;
  const int room = gpu.multiprocessors * std::max(loaded.resident_blocks, 1);
  shape.launch.groups = groups;
  shape.config = grid(
      std::min<std::int64_t>(divide_up<std::int64_t>(tiles, groups), room / kernel.column_blocks),
      kernel.column_blocks, kernel.threads + groups * group_threads, kernel.shared_bytes);
}

}  // namespace

LaunchShape launch_shape(const GpuExecutable& executable, std::size_t kernel_index,
                         std::span<const std::int64_t> rows, std::size_t cleared_bytes) {
  const std::int64_t points = rows[point_rows];
  const std::int64_t clouds = rows[cloud_rows];
  const Gpu& gpu = executable.gpu;
  const Kernel& kernel = executable.code.kernels[kernel_index];
  const LoadedKernel& loaded = executable.loaded[kernel_index];
  const Program& program = executable.code.staged.program;
  LaunchShape shape{{}, {loaded.constants}};
  switch (kernel.kind) {
    case KernelKind::plan_batch: {
      constexpr std::size_t bytes_for_a_block = std::size_t{plan_threads} * 64;
      const auto clearing = static_cast<std::int64_t>(divide_up(cleared_bytes, bytes_for_a_block));
      shape.config =
          grid(1 + std::min<std::int64_t>(clearing, gpu.multiprocessors), 1, kernel.threads);
      break;
    }
    case KernelKind::point_tiles:
    case KernelKind::cloud_tiles:
      if (program.is_voxels(kernel.rows)) {
        shape_voxel_tiles(shape, gpu, kernel, loaded,
                          kernel.block_rows > 0
                              ? divide_up<std::int64_t>(rows[kernel.rows], kernel.block_rows)
                              : max_tiles(program, kernel.rows, rows[kernel.rows], clouds));
      } else {
        shape_tiles(shape, gpu, kernel, loaded, max_tiles(program, kernel.rows, points, clouds));
      }
      break;
    case KernelKind::team: {
      // Each block adds to the cost of a barrier. Two fit on a multiprocessor.
      const std::int64_t wanted =
          divide_up<std::int64_t>(rows[kernel.rows], 2 * grid_threads) + kernel.jobs;
      const int most = std::min(gpu.multiprocessors * std::min(kernel.jobs, 2), most_grid_blocks);
      shape.config = grid(std::min<std::int64_t>(wanted, most), 1, kernel.threads);
      break;
    }
    // These loop, so a bound on the rows that is far too high costs little.
    case KernelKind::taps:
      shape.config =
          grid(std::min<std::int64_t>(divide_up<std::int64_t>(rows[kernel.rows], taps_threads),
                                      std::int64_t{5} * gpu.multiprocessors),
               kernel.jobs, kernel.threads);
      break;
    case KernelKind::attention:
      shape.config =
          grid(std::min(count_blocks(kernel, rows[kernel.rows], clouds) * kernel.channel_blocks,
                        std::int64_t{64} * gpu.multiprocessors),
               1, kernel.threads);
      break;
    case KernelKind::cloud_linear: {
      shape.launch.polls = loaded.for_few.polls;
      const int down = loaded.resident_blocks * gpu.multiprocessors / kernel.channel_blocks;
      const std::int64_t rounds = divide_up<std::int64_t>(clouds, cloud_block_clouds);
      shape.config =
          grid(kernel.channel_blocks, std::min<std::int64_t>(rounds, down), kernel.threads);
      break;
    }
    case KernelKind::finish_sums:
    case KernelKind::search: {
      const std::int64_t blocks =
          count_blocks(kernel, program.count_rows(kernel.rows, points, clouds), clouds);
      const int down =
          kernel.channel_blocks * count_query_blocks(kernel, blocks, gpu.multiprocessors);
      shape.config = grid(blocks, down, kernel.threads, kernel.shared_bytes);
      break;
    }
  }
  return shape;
}

}  // namespace pointmill::cuda
