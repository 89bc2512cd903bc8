#pragma once

// A call's first kernel. Block 0 checks the offsets and numbers the tiles; the others clear the
// flags and the max pools.

#include "basics.cuh"

namespace pointmill::cuda {

/// Returns whether they are good. If not, it reports the first bad entry.
POINTMILL_DEVICE bool check_offsets(const Batch& batch, const long long* offset) {
  __shared__ int first_bad;
  if (threadIdx.x == 0) first_bad = batch.clouds;
  __syncthreads();
  for (int cloud = threadIdx.x; cloud < batch.clouds; cloud += plan_threads) {
    const long long end = offset[cloud];
    const long long least = cloud + 1 == batch.clouds ? batch.points : 0;
    if (end < least || end > batch.points || (cloud > 0 && end < offset[cloud - 1])) {
      atomicMin(&first_bad, cloud);
    }
  }
  __syncthreads();
  if (first_bad == batch.clouds) return true;
  if (threadIdx.x == 0 && batch.status->bad_entry == 0) {
    batch.status->bad_entry = first_bad + 1;
    batch.status->bad_value = offset[first_bad];
    batch.status->bad_previous = first_bad == 0 ? 0 : offset[first_bad - 1];
    batch.status->bad_points = batch.points;
  }
  return false;
}

/// Fills `starts` from the row at which each cloud ends. One block calls it.
template <typename EndOf>
POINTMILL_DEVICE void number_tiles(const Batch& batch, CloudStart* starts, EndOf end_of) {
  __shared__ int warp_totals[plan_threads / warp_threads];
  if (threadIdx.x == 0) starts[0] = {0, 0};
  int earlier = 0;
  for (int first = 0; first < batch.clouds; first += plan_threads) {
    const int cloud = first + threadIdx.x;
    const bool counts = cloud < batch.clouds;
    const int end = counts ? end_of(cloud) : 0;
    int tiles = divide_up(end - (counts && cloud > 0 ? end_of(cloud - 1) : 0), tile_rows);
    tiles = sum_lanes_so_far(tiles);
    if (lane() == warp_threads - 1) warp_totals[threadIdx.x / warp_threads] = tiles;
    __syncthreads();
    tiles += earlier;
    for (int warp = 0; warp < plan_threads / warp_threads; ++warp) {
      if (warp < threadIdx.x / warp_threads) tiles += warp_totals[warp];
      earlier += warp_totals[warp];
    }
    if (cloud < batch.clouds) starts[cloud + 1] = {end, tiles};
    __syncthreads();
  }
}

/// The buffers are the offsets, and the start and the end of what is cleared.
POINTMILL_DEVICE void plan_batch(const Launch&, const Batch& batch, const Buffers<3>& buffers) {
  start_next_kernel();
  if (blockIdx.x == 0) {
    const auto* offset = reinterpret_cast<const long long*>(buffers[0]);
    if (batch.clouds > 1 || offset[0] != batch.points) {
      // With bad offsets every cloud is empty, so that no later kernel strays out of bounds.
      const bool good = check_offsets(batch, offset);
      number_tiles(batch, batch.starts,
                   [&](int cloud) { return good ? static_cast<int>(offset[cloud]) : 0; });
    } else if (threadIdx.x < 2) {
      const int row = threadIdx.x * batch.points;
      batch.starts[threadIdx.x] = {row, divide_up(row, tile_rows)};
    }
    return;
  }
  const auto* end = reinterpret_cast<uint4*>(buffers[2]);
  for (auto* next =
           reinterpret_cast<uint4*>(buffers[1]) + (blockIdx.x - 1) * plan_threads + threadIdx.x;
       next < end; next += (gridDim.x - 1) * plan_threads) {
    *next = {};
  }
}

}  // namespace pointmill::cuda
