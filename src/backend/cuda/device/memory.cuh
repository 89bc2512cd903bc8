#pragma once

// Tiles to and from row-major FP32 matrices. `Stride` is the matrix's width, and `Paired` says that
// even columns are 8-byte aligned.

#include "tile.cuh"

namespace pointmill::cuda {

/// A max pool is kept as integers that order as the floats do, so that atomicMax can build it.
/// No float maps to 0, which is what the pool is cleared to.
POINTMILL_DEVICE unsigned encode_maximum(float value) {
  const int bits = __float_as_int(value);
  return bits ^ (bits >> 31 | 0x80000000);
}

POINTMILL_DEVICE float decode_maximum(float stored) {
  const int code = __float_as_int(stored);
  return code == 0 ? 0 : __int_as_float(code ^ (~code >> 31 | 0x80000000));
}

template <int Channels>
POINTMILL_DEVICE Tile<Channels> decode_maxima(Tile<Channels> x) {
#pragma unroll
  for (int i = 0; i < x.size; ++i) x.v[i] = decode_maximum(x.v[i]);
  return x;
}

/// Registers i and i + 1 of a tile.
template <int Channels, bool Paired>
POINTMILL_DEVICE float2 load_pair(const float* row, int i) {
  using Own = Tile<Channels>;
  if (Paired && Own::inside(i)) return *reinterpret_cast<const float2*>(row + Own::column(i));
  return {row[Own::channel(i)], row[Own::channel(i + 1)]};
}

template <int Channels, int Stride, bool Paired>
POINTMILL_DEVICE Tile<Channels> load(const float* matrix, const int (&rows)[2]) {
  Tile<Channels> tile;
#pragma unroll
  for (int i = 0; i < tile.size; i += 2) {
    const float2 pair = load_pair<Channels, Paired>(
        matrix + static_cast<long long>(rows[tile.half(i)]) * Stride, i);
    tile.v[i] = pair.x;
    tile.v[i + 1] = pair.y;
  }
  return tile;
}

/// The same numbers in every row.
template <int Channels>
POINTMILL_DEVICE Tile<Channels> load_vector(const char* vector, int first) {
  return load<Channels, 0, true>(reinterpret_cast<const float*>(vector) + first, {0, 0});
}

/// Sets the channels whose entry in `table` is a column of `matrix`, and not -1.
template <int Stride, bool Maxima, int Channels>
POINTMILL_DEVICE void pick(Tile<Channels>& tile, const float* matrix, const int (&rows)[2],
                           const char* table, int first) {
#pragma unroll
  for (int i = 0; i < tile.size; ++i) {
    const int source = reinterpret_cast<const int*>(table)[first + tile.channel(i)];
    if (source < 0) continue;
    const float value = matrix[static_cast<long long>(rows[tile.half(i)]) * Stride + source];
    tile.v[i] = Maxima ? decode_maximum(value) : value;
  }
}

template <int Stride, bool Paired, int Channels>
POINTMILL_DEVICE void store(const Tile<Channels>& tile, float* matrix, const Rows& at) {
#pragma unroll
  for (int i = 0; i < tile.size; i += 2) {
    if (!at.valid[tile.half(i)]) continue;
    float* first = matrix + static_cast<long long>(at.row[tile.half(i)]) * Stride + tile.column(i);
    if (Paired && tile.inside(i)) {
      *reinterpret_cast<float2*>(first) = {tile.v[i], tile.v[i + 1]};
    } else {
      if (tile.real(i)) first[0] = tile.v[i];
      if (tile.real(i + 1)) first[1] = tile.v[i + 1];
    }
  }
}

/// Starts the rows of the group's next tile on their way from device memory.
template <int Stride>
POINTMILL_DEVICE void prefetch_next(const float* matrix, const Rows& at, const Batch& batch) {
  const int row =
      min((lane() % 2 == 0 ? at.row[0] : at.row[1]) + max_groups * tile_rows, batch.points - 1);
  asm volatile("prefetch.global.L2 [%0];" ::"l"(matrix + static_cast<long long>(row) * Stride));
}

POINTMILL_DEVICE Tile<1> count_points(const Batch& batch, const Rows& at) {
  const auto count = [&](int cloud) {
    return static_cast<float>(batch.starts[cloud + 1].row - batch.starts[cloud].row);
  };
  return fill<1>(count(at.cloud[0]), count(at.cloud[1]));
}

}  // namespace pointmill::cuda
