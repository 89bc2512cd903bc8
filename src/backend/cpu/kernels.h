#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "program/functions.h"

// A block of sums stays in registers only if every loop over it is unrolled.
#define POINTMILL_UNROLLED _Pragma("GCC unroll 8")

namespace pointmill::cpu {

/// The lanes of the widest vector, and one cache line.
constexpr int row_alignment = 16;
constexpr int padded(int channels) { return round_up(channels, row_alignment); }

/// A multiple of the 6 rows of a register block and the 32 of an AMX block. A weight that comes
/// from the outer caches is used this often, and 96 rows of 512 channels still fit in an L2 cache.
constexpr int usual_tile_rows = 96;

/// Rows that are `padded`, so that kernels read and write whole vectors. What is in the padding
/// never reaches a real channel.
struct Matrix {
  float* data = nullptr;
  std::int64_t stride = 0;
  int channels = 0;

  float* row(std::int64_t index) const { return data + index * stride; }
  Matrix from_row(std::int64_t index) const { return {row(index), stride, channels}; }
};

/// Some columns of x times weights, and what happens to the sums before they leave the registers.
/// In BF16, each float of `x` and `weights` holds two values that are neighbours along the depth.
struct Product {
  Matrix x;              ///< Its channels are the depth.
  int rows = 0;          ///< At most `usual_tile_rows`.
  int first_column = 0;  ///< A multiple of the panel width.
  int end_column = 0;

  /// The panel that starts at column c starts at `weights + c * column_step`.
  const float* weights = nullptr;
  std::int64_t column_step = 0;
  std::int64_t depth_step = 0;

  const float* bias = nullptr;
  Matrix cloud_bias;  ///< If it has data, row r adds its row `cloud_of_row[r]`.
  const int* cloud_of_row = nullptr;
  bool relu = false;
  /// If set, row r is not stored but raises the maxima in row `pool_of_row[r]` of `y`.
  const int* pool_of_row = nullptr;
  Matrix y;
};

/// Hardware that multiplies whole blocks of BF16 pairs.
struct BlockUnit {
  /// Two by two AMX registers of sums leave the other four for operands, each of them used twice.
  static constexpr int side = 32;
  /// The pairs in one row of an AMX register.
  static constexpr int depth_multiple = 16;

  void (*acquire)();
  /// sums[side][side] = x[side][depth] times weights[depth][side]
  void (*multiply)(const float* x, std::int64_t x_stride, const float* weights, int depth,
                   float* sums);
  void (*release)();
};

/// The values of a tile that are not zero, in lists: one for each block of channels, and within
/// that for each row.
struct SparseRows {
  /// The weights of one block and 8 vectors of columns take 16 KB with AVX2 and 32 KB with AVX-512,
  /// and so stay in the L1 cache.
  static constexpr int block_depth = 64;

  float* values = nullptr;
  std::int32_t* offsets = nullptr;  ///< Of each value's row of weights, within a panel.
  std::int32_t* ends = nullptr;     ///< Of each list.
  int count = 0;
};

struct ProductKernels {
  int panel_width;
  int sparse_width;  ///< The columns that `multiply_sparse` takes at once, or 0 if it does not pay.
  void (*multiply)(const Product& product);
  /// Gives the same bytes as `multiply` if the weights are finite and packed.
  void (*multiply_sparse)(const Product& product, const SparseRows& x);
  void (*drop_zeros)(Matrix x, int rows, SparseRows& sparse);
  void (*multiply_pairs)(const Product& product);
  /// Panels are `BlockUnit::side` wide, and `x` can be read up to a multiple of that many rows.
  void (*multiply_blocks)(const Product& product, const BlockUnit& unit);
  /// Rounds to BF16, ties to even, and fills the rest of `pairs` with zeros. `x` needs no padding.
  void (*round_to_pairs)(const float* x, int channels, float* pairs, int pair_count);
};

/// Rows of 8-bit numbers without a sign. Signed ones have 128 added.
struct Bytes {
  std::uint8_t* data = nullptr;
  std::int64_t stride = 0;  ///< Whole cache lines.

  std::uint8_t* row(std::int64_t index) const { return data + index * stride; }
};

/// How an INT8 layer rounds its input. See `Operation`.
struct Rounding {
  bool never_negative = false;
  float limit = 0;
};

/// The exact sums of some columns of an INT8 product, for all its rows.
struct IntegerSums {
  const std::int32_t* data = nullptr;
  int width = 0;
  int first_column = 0;
  /// For each of the layer's columns: y = (sum + offset) * scale, before the product's epilogue.
  const std::int32_t* offsets = nullptr;
  const float* scales = nullptr;
};

struct Int8Kernels {
  /// Whether all of x is within the limit. A byte for what is not in a channel may be anything.
  bool (*round_to_bytes)(Matrix x, int rows, Rounding rounding, Bytes bytes);
  int panel_width;
  /// sums[rows][panel_width] = x times weights[quads][panel_width][4]
  void (*multiply)(Bytes x, int rows, const std::int8_t* weights, int quads, std::int32_t* sums);
  void (*finish)(const Product& product, const IntegerSums& sums);
};

struct RowKernels {
  void (*affine)(Matrix x, const float* scale, const float* shift, Matrix y, int rows);
  void (*unary)(Unary function, float alpha, float beta, Matrix x, Matrix y, int rows);
  void (*binary)(Binary function, Matrix a, Matrix b, Matrix y, int rows);
  void (*channel_reduce)(Reduction reduction, Matrix x, Matrix y, int rows);
  /// Takes the rows into `totals`, which is padded.
  void (*accumulate)(Reduction reduction, Matrix x, int rows, double* totals);
};

/// What the kernels are compiled for. `baseline` is what every CPU of the architecture has.
enum class Target { baseline, avx2, avx512, avx512_bf16 };

/// Null if this build lacks the target. The CPU must have it.
const ProductKernels* product_kernels(Target target);
const Int8Kernels* int8_kernels(Target target);
const RowKernels* row_kernels(Target target);

}  // namespace pointmill::cpu
