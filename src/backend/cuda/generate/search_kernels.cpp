#include "backend/cuda/generate/search_kernels.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/generate/stage_kernels.h"

namespace pointmill::cuda {
namespace {

struct SearchLaunch {
  int threads;
  int blocks = 1;  ///< That should fit on a multiprocessor.
  int block_rows = 0;
  int shared_bytes = 0;
  int query_blocks = 1;
};

Kernel make_search_kernel(const char* header, std::size_t buffers, SearchLaunch launch,
                          const std::string& function) {
  Kernel kernel{KernelKind::search,
                kernel_source(header, "", launch.threads, launch.blocks, buffers, function)};
  kernel.threads = launch.threads;
  kernel.block_rows = launch.block_rows;
  kernel.shared_bytes = launch.shared_bytes;
  kernel.query_blocks = launch.query_blocks;
  return kernel;
}

}  // namespace

Kernel tree_kernel(const SearchedRows& rows) {
  if (rows.channels > max_coordinates) {
    return make_search_kernel("feature_neighbours.cuh", 2,
                              {4 * feature_tile_rows, 1, feature_tile_rows},
                              fmt::format("round_features<{}, {}>", rows.channels, rows.size));
  }
  return make_search_kernel("point_tree.cuh", 2, {tree_threads, 2},
                            fmt::format("build_tree<{}, {}>", rows.channels, rows.size));
}

Kernel search_kernel(const Operation& search, const SearchedRows& rows,
                     const Architecture& architecture) {
  const int count = search.channels;
  if (search.kind == OpKind::first_rows) {
    return make_search_kernel("farthest.cuh", 1, {group_threads},
                              fmt::format("take_first_rows<{}, {}>", rows.size, count));
  }
  if (search.kind == OpKind::farthest) {
    return make_search_kernel(
        "farthest.cuh", 4, {sampler_threads, 1, 0, sampler_held_rows * rows.channels * 4},
        fmt::format("find_farthest<{}, {}, {}>", rows.channels, rows.size, count));
  }
  const std::string sizes =
      fmt::format("{}, {}, {}, {}", rows.channels, rows.size, rows.query_size, count);
  if (rows.channels > max_coordinates) {
    const int queries = feature_warps * feature_queries(rows.channels, count);
    const int bytes = 2 * feature_tile_bytes(rows.channels) + queries * (most_candidates * 2 + 4);
    // Narrow queries leave the registers for a third block, which hides more of the latency.
    const int blocks = architecture.hopper && rows.channels <= 64 && count <= 32 ? 3 : 2;
    return make_search_kernel("feature_neighbours.cuh", 4,
                              {feature_warps * warp_threads, blocks, queries, bytes, 4},
                              fmt::format("find_feature_neighbours<{}>", sizes));
  }
  // Sorting waits on shuffles, which more warps hide.
  const int blocks = architecture.hopper && count > few_neighbours && count <= 32 ? 6 : 4;
  return make_search_kernel(
      "neighbours.cuh", 4, {search_warps * warp_threads, blocks, search_warps},
      fmt::format("find_neighbours<{}, {}, {:#x}>", sizes, search.kind == OpKind::ball,
                  std::bit_cast<std::uint32_t>(std::abs(search.alpha))));
}

std::size_t tree_bytes(int channels, std::int64_t rows, std::int64_t clouds) {
  if (channels <= max_coordinates) return (rows / bucket_rows + clouds) * tree_slot_bytes;
  return (rows / feature_tile_rows + clouds) * feature_tile_bytes(channels);
}

int count_query_blocks(const Kernel& kernel, std::int64_t blocks, int multiprocessors) {
  int sharing = kernel.query_blocks;
  while (sharing > 1 && blocks * sharing > 2 * std::int64_t{multiprocessors}) sharing /= 2;
  return sharing;
}

std::int64_t count_blocks(const Kernel& kernel, std::int64_t rows, std::int64_t clouds) {
  return kernel.block_rows == 0 ? clouds : rows / kernel.block_rows + clouds;
}

}  // namespace pointmill::cuda
