#pragma once

#include "faults.cuh"
#include "multiply.cuh"
#include "pool.cuh"
#include "weights.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE int larger(int x, int y) { return max(x, y); }
POINTMILL_DEVICE float lowest(float) { return -infinity(); }
POINTMILL_DEVICE int lowest(int) { return -0x7fffffff; }

struct NoPooledProduct {
  template <int Count>
  static POINTMILL_DEVICE void finish(int, const Launch&, const Buffers<Count>&) {}
};

/// A linear that ends in a max, with the operands swapped: the weights are A, in registers, and
/// the points are B, so the max over points stays inside each thread. A block first stages a few
/// tiles of points in shared memory; then its groups share out the channels, in chunks of 64.
template <typename Format, int K, int N, int Layer, int StagingStart, int WeightsStart,
          int BiasStart, int ScalesStart, int Result>
class PooledProduct {
 public:
  static POINTMILL_DEVICE void stage(const Operand<Format, K>& x, int slot, const Rows& at,
                                     Guard& guard) {
    char* own = shared + StagingStart + slot * tile_bytes + warp_in_group() * 512;
    unsigned probes[4] = {};
#pragma unroll
    for (int i = 0; i < x.size; i += 4) {
      store_matrices(own + i * 512, {x.v[i], x.v[i + 2], x.v[i + 1], x.v[i + 3]});
      if constexpr (Format::bytes == 2) {
#pragma unroll
        for (int j = 0; j < 4; ++j) Format::probe_finite(probes[j], x.v[i + j]);
      }
    }
    guard.note((probes[0] | probes[1] | probes[2] | probes[3]) != 0, Layer);
    if (threadIdx.x % group_threads == 0) control().tile_clouds[slot] = at.cloud[0];
  }

  /// All groups call it, after staging `tiles` tiles.
  template <int Count>
  static POINTMILL_DEVICE void finish(int tiles, const Launch& launch,
                                      const Buffers<Count>& buffers) {
    publish_to_tensor_cores();
    const int count = own_chunks(launch);
    int chunk = group();
    Operand<Swapped, K> weights = fetch(launch, min(chunk, count - 1));
    int channel = (first_chunk(launch) + chunk) * tile_rows + warp_in_group() * warp_rows + quad() +
                  lane() % 2 * 8;
    wait_and_start_next();
    sync_groups(launch);

#pragma unroll 1
    for (; chunk < count; chunk += launch.groups, channel += launch.groups * tile_rows) {
      Maxima maxima;
      // Read now, so that it has arrived when the maxima are complete.
      float scale = 1;
      if constexpr (ScalesStart >= 0) {
        scale = reinterpret_cast<const float*>(launch.constants + ScalesStart)[min(channel, N - 1)];
      }
      const auto flush = [&](int cloud) {
        maxima.flush(buffers[Result], cloud, channel, scale, launch);
      };
      // Two tiles at a time: the max of the first hides behind the product of the second.
#pragma unroll 1
      for (int slot = 0; slot < tiles; slot += 2) {
        const int second_slot = min(slot + 1, tiles - 1);
        Sums<Format, tile_rows> first;
        Sums<Format, tile_rows> second;
        multiply<0, depth, start_setting>(first, weights, staged(slot));
        multiply<0, depth, start_setting>(second, weights, staged(second_slot));
        settle<Format, 1>(first);
        maxima.add(first);
        const int first_cloud = control().tile_clouds[slot];
        const int second_cloud = control().tile_clouds[second_slot];
        const bool last = slot + 2 >= tiles;
        const int next_cloud = last ? -1 : control().tile_clouds[slot + 2];
        settle<Format>(second);
        if (last && chunk + launch.groups < count) weights = fetch(launch, chunk + launch.groups);
        if (second_cloud != first_cloud) flush(first_cloud);
        maxima.add(second);
        if (next_cloud != second_cloud) flush(second_cloud);
      }
    }
    sync_groups(launch);
  }

 private:
  using Swapped = typename Format::Swapped;
  using Sum = typename Format::Sum;
  static constexpr int depth = Operand<Format, K>::depth;
  static constexpr int tile_bytes = tile_rows * depth * Format::bytes;

  /// The running maxima of a thread's two channels: two for each, to halve the dependent chain.
  struct Maxima {
    Sum best[4] = {lowest(Sum()), lowest(Sum()), lowest(Sum()), lowest(Sum())};

    POINTMILL_DEVICE void add(const Sums<Format, tile_rows>& sums) {
#pragma unroll
      for (int i = 0; i < sums.size; ++i) best[i % 4] = larger(best[i % 4], sums.v[i]);
    }

    POINTMILL_DEVICE void flush(float* pooled, int cloud, int channel, float scale,
                                const Launch& launch) {
      float result = exchange<Max>(larger(best[0], best[1]), larger(best[2], best[3]), 1);
      result = larger(result, __shfl_xor_sync(all_lanes, result, 2));
      if (quad_lane() < 2 && channel < N) {
        if constexpr (ScalesStart >= 0) result *= scale;
        if constexpr (BiasStart >= 0) {
          result += reinterpret_cast<const float*>(launch.constants + BiasStart)[channel];
        }
        raise_maximum(pooled + static_cast<long long>(cloud) * N + channel, result);
      }
      *this = {};
    }
  };

  static POINTMILL_DEVICE const char* staged(int slot) {
    return shared + StagingStart + slot * tile_bytes;
  }
  static POINTMILL_DEVICE int first_chunk(const Launch& launch) {
    return blockIdx.y * launch.block_chunks;
  }
  static POINTMILL_DEVICE int own_chunks(const Launch& launch) {
    return min(launch.block_chunks, divide_up(N, tile_rows) - first_chunk(launch));
  }
  static POINTMILL_DEVICE Operand<Swapped, K> fetch(const Launch& launch, int chunk) {
    return fetch_operand<Swapped, K>(launch.constants + WeightsStart,
                                     (first_chunk(launch) + chunk) * 4 + warp_in_group());
  }
};

}  // namespace pointmill::cuda
