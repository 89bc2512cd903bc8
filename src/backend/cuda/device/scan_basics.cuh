#pragma once

#include "basics.cuh"
#include "scan_arguments.h"

#define POINTMILL_SCAN_KERNEL extern "C" __global__ __launch_bounds__(scan_threads) void

namespace pointmill::cuda {

POINTMILL_DEVICE unsigned thread_in_grid() { return blockIdx.x * scan_threads + threadIdx.x; }

POINTMILL_DEVICE unsigned row_of(const ResidentScan& scan, unsigned index) {
  return scan.rows != nullptr ? scan.rows[index] : index;
}

/// Inlining a case for each type at each use would only slow compilation.
__device__ __noinline__ double value_at(Column column, unsigned row) {
  return load_number(column.type, column.data + row * column.stride);
}

POINTMILL_DEVICE unsigned index_of(const PointRing& ring, unsigned place) {
  return ring.indices[place % ring.size];
}

/// The last of `count` items whose `first`, which rises from 0, is at most `number`.
template <typename Item>
POINTMILL_DEVICE const Item& holder_of(unsigned number, const Item* items, unsigned count,
                                       unsigned Item::*first) {
  while (count > 1) {
    const unsigned half = count / 2;
    if (items[half].*first <= number) items += half;
    count -= half;
  }
  return *items;
}

POINTMILL_DEVICE WindowJob job_of_slot(const DrawnRound& round, unsigned slot) {
  return holder_of(slot, round.jobs, round.job_count, &WindowJob::first_slot);
}

POINTMILL_DEVICE WindowJob job_of_chunk(const DrawnRound& round, unsigned chunk) {
  return holder_of(chunk, round.jobs, round.job_count, &WindowJob::first_chunk);
}

POINTMILL_DEVICE unsigned first_slot_of(const DrawnRound& round, const WindowJob& job,
                                        unsigned chunk) {
  return job.first_slot + (chunk - job.first_chunk) * round.chunk;
}

POINTMILL_DEVICE unsigned place_of(const DrawnRound& round, const WindowJob& job, unsigned member) {
  const Stretch& stretch =
      holder_of(member, round.stretches + job.first_stretch, job.stretches, &Stretch::first_member);
  return stretch.first_place + (member - stretch.first_member);
}

/// The sum of `value` over the block's earlier threads, on top of `total`, which then takes in the
/// whole block. Every thread must call it.
POINTMILL_DEVICE unsigned sum_before(unsigned value, unsigned& total) {
  constexpr int warps = scan_threads / warp_threads;
  __shared__ unsigned warp_sums[warps];
  const int own_warp = threadIdx.x / warp_threads;
  unsigned sum = value;
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const unsigned earlier = __shfl_up_sync(all_lanes, sum, distance);
    if (lane() >= distance) sum += earlier;
  }
  if (lane() == warp_threads - 1) warp_sums[own_warp] = sum;
  __syncthreads();
  sum += total - value;
  for (int warp = 0; warp < warps; ++warp) {
    if (warp < own_warp) sum += warp_sums[warp];
    total += warp_sums[warp];
  }
  __syncthreads();
  return sum;
}

/// Lays out `count` things one after another from `next` on, and returns where they end. Every
/// thread must call it.
POINTMILL_DEVICE unsigned sizes_to_starts(unsigned* sizes, unsigned count, unsigned next) {
  for (unsigned first = 0; first < count; first += scan_threads) {
    const unsigned own = first + threadIdx.x;
    const unsigned start = sum_before(own < count ? sizes[own] : 0, next);
    if (own < count) sizes[own] = start;
  }
  return next;
}

}  // namespace pointmill::cuda
