#pragma once

#include "functions.cuh"

namespace pointmill::cuda {

/// 16 rows of a value in a warp's registers, laid out as the tensor cores' accumulators are.
/// Quad g holds rows g and g + 8, and each of its lanes holds two of every eight columns.
/// Padding columns repeat the last channel, so a Tile<1> has its value in every register.
template <int Channels, typename Number = float>
struct Tile {
  static constexpr int size = padded(Channels) / 2;
  Number v[size];

  /// 0 for the thread's upper row, 1 for its lower.
  static POINTMILL_DEVICE int half(int i) { return i / 2 % 2; }
  static POINTMILL_DEVICE int column(int i) { return i / 4 * 8 + quad_lane() * 2 + i % 2; }
  /// Whether register i holds a real channel in every lane. Known at compile time.
  static POINTMILL_DEVICE bool inside(int i) { return i / 4 * 8 + 8 <= Channels; }
  static POINTMILL_DEVICE bool real(int i) { return inside(i) || column(i) < Channels; }
  static POINTMILL_DEVICE int channel(int i) {
    if (inside(i)) return column(i);
    return i / 4 * 8 + i % 2 >= Channels - 1 ? Channels - 1 : min(column(i), Channels - 1);
  }
};

/// Where a thread's two rows are. Rows past the end repeat the last one, and are not `valid`.
struct Rows {
  int row[2];
  int cloud[2];  ///< Or, for the neighbours of a point, that point's row inverted.
  int parent[2];
  bool valid[2];
  long long piece;  ///< The number of the warp's 16 rows.
  bool live;        ///< False for a tile that only keeps a group in step with its block.
};

template <int Channels>
POINTMILL_DEVICE Tile<Channels> fill(float upper, float lower) {
  Tile<Channels> tile;
#pragma unroll
  for (int i = 0; i < tile.size; ++i) tile.v[i] = tile.half(i) == 0 ? upper : lower;
  return tile;
}

template <typename Function, int Channels>
POINTMILL_DEVICE Tile<Channels> unary(const Tile<Channels>& x, float alpha, float beta) {
  Tile<Channels> result;
#pragma unroll
  for (int i = 0; i < x.size; ++i) {
    result.v[i] = Function::of(x.v[Channels == 1 ? i & 2 : i], alpha, beta);
  }
  return result;
}

template <typename Function, int Left, int Right>
POINTMILL_DEVICE auto binary(const Tile<Left>& x, const Tile<Right>& y) {
  Tile<(Left > Right ? Left : Right)> result;
#pragma unroll
  for (int i = 0; i < result.size; ++i) {
    result.v[i] = Function::of(x.v[Left == 1 ? i & 2 : i], y.v[Right == 1 ? i & 2 : i]);
  }
  return result;
}

struct Max {
  static POINTMILL_DEVICE float neutral() { return -infinity(); }
  static POINTMILL_DEVICE float of(float x, float y) { return larger(x, y); }
};

struct Sum {
  static POINTMILL_DEVICE float neutral() { return 0; }
  static POINTMILL_DEVICE float of(float x, float y) { return x + y; }
};

/// Reduces each row of `x` within the thread, into `partial`.
template <typename Reduction, int Channels>
POINTMILL_DEVICE void reduce_channels(Tile<1>& partial, const Tile<Channels>& x) {
#pragma unroll
  for (int i = 0; i < x.size; ++i) {
    partial.v[i & 2] = Reduction::of(partial.v[i & 2], x.real(i) ? x.v[i] : Reduction::neutral());
  }
}

/// Completes `reduce_channels` across the lanes that share the rows.
template <typename Reduction, int Lanes = 4>
POINTMILL_DEVICE Tile<1> reduce_quad(const Tile<1>& partial) {
  float upper = partial.v[0];
  float lower = partial.v[2];
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    upper = Reduction::of(upper, __shfl_xor_sync(all_lanes, upper, distance));
    lower = Reduction::of(lower, __shfl_xor_sync(all_lanes, lower, distance));
  }
  return fill<1>(upper, lower);
}

}  // namespace pointmill::cuda
