#pragma once

// Reductions over the points of a cloud. A max is atomic, since its order cannot matter. A sum is
// left as a row for each warp, which finish_sums adds in a fixed order.

#include "faults.cuh"
#include "memory.cuh"
#include "multiply.cuh"
#include "weights.cuh"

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
  float* row = pooled + static_cast<long long>(at.cloud[0]) * Stride;
  reduce_rows<Max>(x, at, [&](int channel, float value) { raise_maximum(row + channel, value); });
}

template <int Stride, int Channels>
POINTMILL_DEVICE void pool_sum(const Tile<Channels>& x, float* partial_sums, const Rows& at) {
  float* row = partial_sums + (at.tile * 4LL + warp_in_group()) * Stride;
  reduce_rows<Sum>(x, at, [&](int channel, float value) { row[channel] = value; });
}

struct NoPooledProduct {
  template <int Count>
  static POINTMILL_DEVICE void finish(int, const Batch&, const Buffers<Count>&) {}
};

/// A linear that ends in a max, with the operands swapped: the weights are A, in registers, and
/// the points are B, so the max over points stays inside each thread. A block first stages a few
/// tiles of points in shared memory; then its groups share out the channels, 64 at a time.
template <typename Format, int K, int N, int Layer, int StagingStart, int WeightsStart,
          int BiasStart, int Result>
class PooledProduct {
 public:
  static POINTMILL_DEVICE void stage(const Operand<Format, K>& x, int slot, const Rows& at,
                                     const Batch& batch) {
    unsigned* words = reinterpret_cast<unsigned*>(shared + StagingStart + slot * tile_bytes) +
                      warp_in_group() * 128 + lane();
    unsigned probe = 0;
#pragma unroll
    for (int i = 0; i < x.size; ++i) {
      words[i / 4 * 512 + i % 2 * 64 + i / 2 % 2 * 32] = x.v[i];
      Format::probe_finite(probe, x.v[i]);
    }
    if (probe != 0) report_overflow(batch, Layer, at.cloud[0]);
    if (threadIdx.x % group_threads == 0) control().tile_clouds[slot] = at.cloud[0];
  }

  /// The whole block calls it, after staging `tiles` tiles.
  template <int Count>
  static POINTMILL_DEVICE void finish(int tiles, const Batch& batch,
                                      const Buffers<Count>& buffers) {
    float* pooled = buffers[Result];
    const int stride = gridDim.y * group_count();
    int chunk = blockIdx.y * group_count() + group();
    Operand<Format, K> weights = fetch(chunk, batch);
    publish_to_tensor_cores();
    __syncthreads();
    // Two sets of weights take turns, so that one is fetched while the other is multiplied.
    while (chunk < chunks) {
      if constexpr (K <= 128) {
        Operand<Format, K> following = fetch(chunk + stride, batch);
        pool_chunk(weights, chunk, tiles, pooled, batch);
        if ((chunk += stride) >= chunks) break;
        weights = fetch(chunk + stride, batch);
        pool_chunk(following, chunk, tiles, pooled, batch);
        chunk += stride;
      } else {
        pool_chunk(weights, chunk, tiles, pooled, batch);
        weights = fetch(chunk += stride, batch);
      }
    }
    __syncthreads();
  }

 private:
  static constexpr int tile_bytes = tile_rows * padded(K) * Format::bytes;
  static constexpr int chunks = divide_up(N, tile_rows);

  static POINTMILL_DEVICE Operand<Format, K> fetch(int chunk, const Batch& batch) {
    if (chunk >= chunks) return {};
    return fetch_operand<Format, K>(batch.constants + WeightsStart, chunk * 4 + warp_in_group());
  }

  static POINTMILL_DEVICE void pool_chunk(Operand<Format, K>& weights, int chunk, int tiles,
                                          float* pooled, const Batch& batch) {
    const int channel = chunk * tile_rows + warp_in_group() * warp_rows + quad() + lane() % 2 * 8;
    // Two running maxima for each row halve the chain of dependent instructions.
    float best[4] = {-infinity(), -infinity(), -infinity(), -infinity()};
#pragma unroll 1
    for (int slot = 0; slot < tiles; ++slot) {
      const int cloud = control().tile_clouds[slot];
      const bool last = slot + 1 == tiles || control().tile_clouds[slot + 1] != cloud;
      Tile<tile_rows> sums;
      multiply<0, padded(K), false>(sums, weights, shared + StagingStart + slot * tile_bytes);
#pragma unroll
      for (int i = 0; i < sums.size; ++i) best[i % 4] = larger(best[i % 4], sums.v[i]);
      if (!last) continue;
      float result = exchange<Max>(larger(best[0], best[1]), larger(best[2], best[3]), 1);
      result = larger(result, __shfl_xor_sync(all_lanes, result, 2));
      if (quad_lane() < 2 && channel < N) {
        if constexpr (BiasStart >= 0) {
          result += reinterpret_cast<const float*>(batch.constants + BiasStart)[channel];
        }
        raise_maximum(pooled + static_cast<long long>(cloud) * N + channel, result);
      }
#pragma unroll
      for (float& value : best) value = -infinity();
    }
  }
};

}  // namespace pointmill::cuda
