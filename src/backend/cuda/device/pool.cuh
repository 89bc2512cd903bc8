#pragma once

// Reductions over the rows of a parent. A max is atomic, since its order cannot matter. A sum is
// left as a row for each warp, which finish_sums adds in a fixed order.

#include "memory.cuh"

namespace pointmill::cuda {

/// Keeps one of two values, and reduces it with the partner lane's, which keeps the other.
template <typename Reduction>
POINTMILL_DEVICE float exchange(float first, float second, int distance) {
  const bool keeps_second = (lane() & distance) != 0;
  const float received = __shfl_xor_sync(all_lanes, keeps_second ? first : second, distance);
  return Reduction::of(keeps_second ? second : first, received);
}

/// Reduces the warp's 16 rows, and calls `use(channel, result)` once for each channel.
template <typename Reduction, int Channels, typename Use>
POINTMILL_DEVICE void reduce_rows(const Tile<Channels>& x, const Rows& at, Use use) {
#pragma unroll
  for (int i = 0; i < x.size; i += 8) {
    const auto both_rows = [&](int j) {
      return Reduction::of(at.valid[0] ? x.v[i + j] : Reduction::neutral(),
                           at.valid[1] ? x.v[i + j + 2] : Reduction::neutral());
    };
    const float half = exchange<Reduction>(exchange<Reduction>(both_rows(0), both_rows(1), 4),
                                           exchange<Reduction>(both_rows(4), both_rows(5), 4), 8);
    const float whole = Reduction::of(half, __shfl_xor_sync(all_lanes, half, 16));
    const int channel = i * 2 + (lane() & 8) + quad_lane() * 2 + lane() / 4 % 2;
    if (at.live && lane() < 16 && channel < Channels) use(channel, whole);
  }
}

POINTMILL_DEVICE void raise_maximum(float* pooled, float value) {
  atomicMax(reinterpret_cast<unsigned*>(pooled), encode_maximum(value));
}

template <int Stride, int Channels>
POINTMILL_DEVICE void pool_max(const Tile<Channels>& x, float* pooled, const Rows& at) {
  float* row = pooled + static_cast<long long>(at.parent[0]) * Stride;
  reduce_rows<Max>(x, at, [&](int channel, float value) { raise_maximum(row + channel, value); });
}

/// Each row of `x` is the max over a block's turns of a parent's rows.
template <int Channels>
POINTMILL_DEVICE void pool_turns(Tile<Channels> x, float* pooled, const Rows& at) {
#pragma unroll
  for (int i = 0; i < x.size; ++i) {
    float* row = pooled + static_cast<long long>(at.row[x.half(i)]) * Channels;
    if (gridDim.y > 1 && at.live && x.real(i)) raise_maximum(row + x.column(i), x.v[i]);
    x.v[i] = __uint_as_float(encode_maximum(x.v[i]));
  }
  if (gridDim.y == 1) store<Channels, Channels % 2 == 0>(x, pooled, at);
}

template <int Stride, int Channels>
POINTMILL_DEVICE void pool_sum(const Tile<Channels>& x, float* partial_sums, const Rows& at) {
  float* row = partial_sums + at.piece * Stride;
  reduce_rows<Sum>(x, at, [&](int channel, float value) { row[channel] = value; });
}

}  // namespace pointmill::cuda
