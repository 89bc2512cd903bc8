#pragma once

// The blocks of a cooperative launch, which work in phases. So a sort is one kernel, with only the
// passes that its keys need.

#include "basics.cuh"
#include "batch/voxel_keys.h"

namespace pointmill::cuda {

using voxel_keys::Key;

constexpr int team_warps = grid_threads / warp_threads;

struct Team {
  int block;
  int blocks;
  unsigned* barrier;
};

POINTMILL_DEVICE Team all_blocks(const Batch& batch) {
  return {static_cast<int>(blockIdx.x), static_cast<int>(gridDim.x), batch.status->barriers};
}

/// The blocks together add 2^31 to the counter, so it is ready for the next use as it is.
POINTMILL_DEVICE void sync_team(const Team& team) {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    const unsigned before = atomicAdd(team.barrier, team.block == 0 ? 0x80000001 - team.blocks : 1);
    const volatile unsigned& counter = *team.barrier;
    while (((counter ^ before) >> 31) == 0) {
    }
    __threadfence();
  }
  __syncthreads();
}

template <typename Visit>
POINTMILL_DEVICE void for_each_row(const Team& team, long long rows, Visit visit) {
  for (long long row = team.block * blockDim.x + threadIdx.x; row < rows;
       row += team.blocks * blockDim.x) {
    visit(row);
  }
}

/// Calls `visit(row, inside)` with all lanes, for this warp's run of the rows, in order.
template <typename Visit>
POINTMILL_DEVICE void for_own_run(const Team& team, int rows, Visit visit) {
  const long long length = divide_up(rows, team.blocks * grid_threads) * warp_threads;
  const long long begin = (team.block * team_warps + threadIdx.x / warp_threads) * length;
  for (long long first = begin; first < begin + length && first < rows; first += warp_threads) {
    visit(static_cast<int>(first) + lane(), first + lane() < rows);
  }
}

POINTMILL_DEVICE unsigned count_lanes_before(unsigned lanes) {
  return __popc(lanes & ((1U << lane()) - 1));
}

struct Pairs {
  Key* keys;
  int* values;
};

/// One stable pass on the digit at `shift`. Thread d of a block looks after digit d.
POINTMILL_DEVICE void sort_by_digit(const Team& team, Pairs from, Pairs to, int rows, int shift,
                                    unsigned* shares) {
  static_assert(grid_threads == radix_digits);
  __shared__ unsigned counters[team_warps][radix_digits];
  __shared__ unsigned warp_totals[team_warps];
  const int warp = threadIdx.x / warp_threads;
  const auto number_rows = [&](bool moves) {
    for_own_run(team, rows, [&](int row, bool inside) {
      const Key key = inside ? from.keys[row] : 0;
      const unsigned digit = inside ? (key >> shift) % radix_digits : radix_digits;
      const unsigned alike = __match_any_sync(all_lanes, digit);
      const unsigned ahead = count_lanes_before(alike);
      if (inside && moves) {
        to.keys[counters[warp][digit] + ahead] = key;
        to.values[counters[warp][digit] + ahead] = from.values[row];
      }
      __syncwarp();
      if (inside && ahead == 0) counters[warp][digit] += __popc(alike);
      __syncwarp();
    });
  };
  for (int own = 0; own < team_warps; ++own) counters[own][threadIdx.x] = 0;
  __syncthreads();
  number_rows(false);
  __syncthreads();
  unsigned share = 0;
  for (int own = 0; own < team_warps; ++own) {
    share += counters[own][threadIdx.x];
    counters[own][threadIdx.x] = share - counters[own][threadIdx.x];
  }
  shares[team.block * radix_digits + threadIdx.x] = share;
  sync_team(team);

  unsigned start = 0;
  unsigned total = 0;
#pragma unroll 32
  for (int block = 0; block < team.blocks; ++block) {
    const unsigned other = shares[block * radix_digits + threadIdx.x];
    total += other;
    start += block < team.block ? other : 0;
  }
  const unsigned through = sum_lanes_so_far(total);
  if (lane() == warp_threads - 1) warp_totals[warp] = through;
  __syncthreads();
  start += through - total;
  for (int other = 0; other < warp; ++other) start += warp_totals[other];
  for (int own = 0; own < team_warps; ++own) counters[own][threadIdx.x] += start;
  __syncthreads();
  number_rows(true);
  sync_team(team);
}

/// Sorts keys whose codes have `depth` bits for each axis. `spare` is as large as `pairs`.
POINTMILL_DEVICE void sort_pairs(const Team& team, int clouds, Pairs pairs, Pairs spare, int rows,
                                 int depth, unsigned* shares) {
  bool in_spare = false;
#pragma unroll 1
  for (int shift = 0; shift < 64; shift += 8) {
    const int past = shift - voxel_keys::cloud_shift;
    if (past < 0 ? shift >= 3 * depth : (clouds - 1) >> past == 0) continue;
    sort_by_digit(team, in_spare ? spare : pairs, in_spare ? pairs : spare, rows, shift, shares);
    in_spare = !in_spare;
  }
  if (!in_spare) return;
  for_each_row(team, rows, [&](long long row) {
    pairs.keys[row] = spare.keys[row];
    pairs.values[row] = spare.values[row];
  });
  sync_team(team);
}

}  // namespace pointmill::cuda
