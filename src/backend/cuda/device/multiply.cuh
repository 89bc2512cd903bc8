#pragma once

// A tile times a block of weights in shared memory. arguments.h gives the block's layout.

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

template <int First, int Depth, typename Format, int K, int N>
POINTMILL_DEVICE void multiply_mma(Sums<Format, N>& sums, const Operand<Format, K>& x,
                                   const char* block) {
  // A step is 32 bytes of depth, and a lane takes 16 bytes for every 16 columns.
  constexpr int step_depth = 32 / Format::bytes;
#pragma unroll
  for (int step = 0; step < Depth / step_depth; ++step) {
    const unsigned* a = x.v + (First / step_depth + step) * 4;
#pragma unroll
    for (int i = 0; i < sums.size; i += 8) {
      const char* own = block + step * padded(N) * 32 + i * 64 + lane() * 16;
      const uint4 b = Format::bytes <= 2 ? load_matrices(shared_address(own))
                                         : *reinterpret_cast<const uint4*>(own);
      Format::mma(sums.v + i, a, b.x, b.y);
      Format::mma(sums.v + i + 4, a, b.z, b.w);
    }
  }
}

/// For an operand from before a loop, in each turn. Some assemblers (12.9 and 13.0, not 13.4) can
/// give the registers of one that never changes to the loop's next wgmma, and the results are then
/// wrong.
template <typename Format, int K>
POINTMILL_DEVICE void renew(Operand<Format, K>& x, const Launch& launch) {
#if POINTMILL_HOPPER
#pragma unroll
  for (unsigned& word : x.v) asm volatile("xor.b32 %0, %0, %1;" : "+r"(word) : "r"(launch.zero));
#endif
}

/// Whether a product sets its sums or adds to them, and whether it waits for the result.
enum Mode { add, set, start_adding, start_setting };

/// Completes the products that were started, but for the `Pending` last.
template <typename Format, int Pending = 0, int N>
POINTMILL_DEVICE void settle(Sums<Format, N>& sums) {
#if POINTMILL_HOPPER
  if constexpr (Format::bytes <= 2) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
    pin(sums);
  }
#endif
}

/// The product of channels [First, First + Depth) of `x` and the block. The whole group calls it.
/// It calls `meanwhile` while the tensor cores work, if they can do so on their own.
template <int First, int Depth, Mode How, typename Format, int K, int N, typename Meanwhile>
POINTMILL_DEVICE void multiply(Sums<Format, N>& sums, Operand<Format, K>& x, const char* block,
                               Meanwhile meanwhile) {
  constexpr bool sets = How == set || How == start_setting;
#if POINTMILL_HOPPER
  if constexpr (Format::bytes <= 2) {
    // A step is 32 bytes of depth, and a descriptor counts in 16.
    constexpr int step_depth = 32 / Format::bytes;
    const unsigned long long descriptor = wgmma_descriptor(block);
    if constexpr (How != start_setting) pin(x);
    if constexpr (!sets) pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < Depth / step_depth; ++step) {
      wgmma_columns<Format, padded(N)>(sums.v, x.v + (First / step_depth + step) * 4,
                                       descriptor + step * padded(N) * 2, !sets || step > 0);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    meanwhile();
    if constexpr (How == add || How == set) settle<Format>(sums);
  } else
#endif
  {
    meanwhile();
    if constexpr (sets) sums = {};
    if constexpr (Format::on_tensor_cores) {
      multiply_mma<First, Depth>(sums, x, block);
    } else {
      multiply_fp32<First, Depth>(sums, x, block);
    }
  }
}

template <int First, int Depth, Mode How, typename Format, int K, int N>
POINTMILL_DEVICE void multiply(Sums<Format, N>& sums, Operand<Format, K>& x, const char* block) {
  multiply<First, Depth, How>(sums, x, block, [] {});
}

/// Gives up the weights of the product before the one that has just been started.
template <typename Format, typename Ring>
POINTMILL_DEVICE void release_previous(Ring& ring) {
#if POINTMILL_HOPPER
  if constexpr (Format::bytes <= 2) asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
#endif
  ring.release_previous();
}

/// A product with the ring's next chunk.
template <int First, int Depth, Mode How, typename Format, int K, int N, typename Ring>
POINTMILL_DEVICE void multiply_streamed(Sums<Format, N>& sums, Operand<Format, K>& x, Ring& ring) {
  multiply<First, Depth, How>(sums, x, ring.acquire(), [&] { release_previous<Format>(ring); });
}

}  // namespace pointmill::cuda
