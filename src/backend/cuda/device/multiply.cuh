#pragma once

// A tile times a block of weights in shared memory. packing.h gives the block's layout.

#include "formats.cuh"
#if POINTMILL_HOPPER
#include "wgmma.cuh"
#endif

namespace pointmill::cuda {

template <int First, int Depth, int K, int N>
POINTMILL_DEVICE void multiply_fp32(Tile<N>& sums, const Operand<Fp32, K>& x, const char* block) {
  const float4* weights = reinterpret_cast<const float4*>(block) + quad_lane();
  // Rolled to keep the code small. Registers have no run-time index, so a step selects its own.
#pragma unroll 1
  for (int step = 0; step < Depth / 8; ++step) {
    unsigned own[4] = {};
#pragma unroll
    for (int i = 0; i < Depth / 2; ++i)
      own[i % 4] = i / 4 == step ? x.v[First / 2 + i] : own[i % 4];
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      const float upper = __uint_as_float(__shfl_sync(all_lanes, own[k % 2], k / 2, 4));
      const float lower = __uint_as_float(__shfl_sync(all_lanes, own[2 + k % 2], k / 2, 4));
#pragma unroll
      for (int i = 0; i < sums.size; i += 8, weights += 4) {
        const float4 four = *weights;
        const float columns[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          sums.v[i + j] =
              fmaf(sums.half(j) == 0 ? upper : lower, columns[j / 4 * 2 + j % 2], sums.v[i + j]);
        }
      }
    }
  }
}

/// The B operands for 16 channels of depth and 16 columns.
POINTMILL_DEVICE uint4 load_matrices(const char* blocks) {
  uint4 b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.x), "=r"(b.y), "=r"(b.z), "=r"(b.w)
               : "r"(shared_address(blocks) + lane() * 16)
               : "memory");
  return b;
}

/// Adds the product of channels [First, First + Depth) of `x` and the block to `sums`; or, without
/// `Accumulate`, sets them to it. The whole group calls it.
template <int First, int Depth, bool Accumulate, typename Format, int K, int N>
POINTMILL_DEVICE void multiply(Tile<N>& sums, Operand<Format, K>& x, const char* block) {
  constexpr int step_bytes = padded(N) * channel_step * Format::bytes;
#if POINTMILL_HOPPER
  if constexpr (Format::bytes == 2) {
    const unsigned long long descriptor = wgmma_descriptor(block);
    pin(x);
    if constexpr (Accumulate) pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < Depth / channel_step; ++step) {
      wgmma_columns<Format, padded(N)>(sums.v, x.v + First / 4 + step * 4,
                                       descriptor + step * step_bytes / 16, Accumulate || step > 0);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
  } else
#endif
  {
    if constexpr (!Accumulate) sums = fill<N>(0, 0);
    if constexpr (Format::bytes == 4) {
      multiply_fp32<First, Depth>(sums, x, block);
    } else {
#pragma unroll
      for (int step = 0; step < Depth / channel_step; ++step) {
#pragma unroll
        for (int i = 0; i < sums.size; i += 8) {
          const uint4 b = load_matrices(block + step * step_bytes + i * 64);
          Format::mma(sums.v + i, x.v + First / 4 + step * 4, b.x, b.y);
          Format::mma(sums.v + i + 4, x.v + First / 4 + step * 4, b.z, b.w);
        }
      }
    }
  }
}

}  // namespace pointmill::cuda
