#pragma once

// Rows by their indices. After a bad offset there are no indices, so each is checked. The rows come
// from a level with `Size` in each cloud.

#include "backend/distances.h"
#include "memory.cuh"

namespace pointmill::cuda {

/// -1 for none.
struct Sources {
  int rows[2];
};

template <int Size>
POINTMILL_DEVICE Sources find_sources(const float* indices, const Rows& at, const Batch& batch) {
  Sources sources;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const unsigned row = reinterpret_cast<const unsigned*>(indices)[at.row[half]];
    sources.rows[half] = row < count_rows<Size>(batch) ? static_cast<int>(row) : -1;
  }
  return sources;
}

template <int Channels, int Stride, bool Paired, bool Maxima>
POINTMILL_DEVICE Tile<Channels> gather(const float* matrix, const Sources& sources,
                                       float absent = 0) {
  Tile<Channels> tile;
#pragma unroll
  for (int i = 0; i < tile.size; i += 2) {
    const int index = sources.rows[tile.half(i)];
    float2 pair{absent, absent};
    if (index >= 0)
      pair = load_pair<Channels, Paired>(matrix + static_cast<long long>(index) * Stride, i);
    tile.v[i] = pair.x;
    tile.v[i + 1] = pair.y;
  }
  return Maxima ? decode_maxima(tile) : tile;
}

struct Blends {
  Blend of[2];
};

template <int Coordinates, int Size>
POINTMILL_DEVICE Blends find_blends(const float* indices, const float* positions,
                                    const float* queries, const Rows& at, const Batch& batch) {
  const auto blend = [&](long long row) {
    return blend_at(queries + row * Coordinates, reinterpret_cast<const int*>(indices) + row * 3,
                    positions, Coordinates, Coordinates, count_rows<Size>(batch));
  };
  return {{blend(at.row[0]), blend(at.row[1])}};
}

template <int Channels, int Stride, bool Paired, bool Maxima>
POINTMILL_DEVICE Tile<Channels> interpolate(const float* matrix, const Blends& blends) {
  Tile<Channels> sums = fill<Channels>(0, 0);
#pragma unroll
  for (int j = 0; j < 3; ++j) {
    const Tile<Channels> rows = gather<Channels, Stride, Paired, Maxima>(
        matrix, {{blends.of[0].rows[j], blends.of[1].rows[j]}});
#pragma unroll
    for (int i = 0; i < sums.size; ++i) {
      sums.v[i] = fmaf(blends.of[sums.half(i)].shares[j], rows.v[i], sums.v[i]);
    }
  }
  return sums;
}

/// An interpolation by itself. The buffers are the positions, the queries, the indices, the values
/// and the results.
template <int Coordinates>
POINTMILL_DEVICE void blend_rows(const Batch& batch, const Buffers<5>& buffers, long long rows,
                                 long long channels) {
  const long long place = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  const long long row = place / channels;
  if (row >= rows) return;
  const Blend blend =
      blend_at(buffers[1] + row * Coordinates, reinterpret_cast<const int*>(buffers[2]) + row * 3,
               buffers[0], Coordinates, Coordinates, batch.points);
  float sum = 0;
#pragma unroll
  for (int j = 0; j < 3; ++j) {
    if (blend.rows[j] < 0) continue;
    sum = fmaf(blend.shares[j], buffers[3][blend.rows[j] * channels + place % channels], sum);
  }
  buffers[4][place] = sum;
}

}  // namespace pointmill::cuda
