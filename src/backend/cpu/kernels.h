#pragma once

#include <cstdint>

#include "backend/distances.h"
#include "base/arithmetic.h"
#include "program/functions.h"

// A block of sums stays in registers only if every loop over it is unrolled.
#define POINTMILL_UNROLLED _Pragma("GCC unroll 16")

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
  /// A row of the result of a search.
  std::int32_t* indices(std::int64_t index) const {
    return reinterpret_cast<std::int32_t*>(row(index));
  }
  Matrix from_row(std::int64_t index) const { return {row(index), stride, channels}; }
};

/// Some columns of x times weights, and what happens to the sums before they leave the registers.
/// Each float of `x` and `weights` is a *word*: one, two or four neighbours along the depth.
struct Product {
  Matrix x;              ///< Its channels are the depth.
  int rows = 0;          ///< At most `usual_tile_rows`.
  int first_column = 0;  ///< A multiple of the panel width.
  int end_column = 0;

  /// The panel that starts at column c starts at `weights + c * column_step`.
  const float* weights = nullptr;
  std::int64_t column_step = 0;
  std::int64_t depth_step = 0;

  /// In INT8 the sums are integers, and (sum + offset) * scale comes before the rest.
  const std::int32_t* offsets = nullptr;
  const float* scales = nullptr;

  const float* bias = nullptr;
  Matrix cloud_bias;  ///< If it has data, row r adds its row `cloud_of_row[r]`.
  const int* cloud_of_row = nullptr;
  bool relu = false;
  /// If set, row r is not stored but raises the maxima in row `pool_of_row[r]` of `y`.
  const int* pool_of_row = nullptr;
  Matrix y;
};

/// Hardware that multiplies whole blocks of words.
struct BlockUnit {
  /// Two by two AMX registers of sums leave the other four for operands, each of them used twice.
  static constexpr int side = 32;
  /// The words in one row of an AMX register.
  static constexpr int depth_multiple = 16;

  void (*acquire)();
  /// sums[side][side] = x[side][depth] times weights[depth][side]
  void (*multiply)(const float* x, std::int64_t x_stride, const float* weights, int depth,
                   float* sums);
  void (*release)();
};

/// The words of a tile that are not zero, in lists: one for each block of the depth, and within
/// that for each row.
struct SparseRows {
  float* values = nullptr;
  std::int32_t* offsets = nullptr;  ///< Of each value's row of weights, within a panel.
  std::int32_t* ends = nullptr;     ///< Of each list, or of its two parts. See `pairs_words`.
  int count = 0;
};

/// How an INT8 layer rounds its input. See `Operation`.
struct Rounding {
  bool never_negative = false;
  float limit = 0;
};

/// The products of one precision.
struct ProductKernels {
  int per_word = 1;
  int panel_width = 0;
  /// Fills `words` to whole vectors, with zeros after the last channel. `x` needs no padding. False
  /// if some of it is past the limit, which only INT8 has. Null in FP32.
  bool (*round)(Matrix x, int rows, Rounding rounding, Matrix words) = nullptr;
  /// In INT8, what `round` adds to each number of an input that is signed, or never negative.
  int signed_shift = 0;
  int unsigned_shift = 0;

  void (*multiply)(const Product& product) = nullptr;
  /// Panels are `BlockUnit::side` wide, and `x` can be read up to a multiple of that many rows.
  void (*multiply_blocks)(const Product& product, const BlockUnit& unit) = nullptr;

  int sparse_width = 0;  ///< The columns that `multiply_sparse` takes at once; 0 if it never pays.
  /// Above this share of words that are not zero, `multiply` is faster.
  double most_sparse_density = 0;
  void (*drop_zeros)(Matrix x, int rows, SparseRows& sparse) = nullptr;
  /// Gives the same bytes as `multiply` if the weights are finite and packed.
  void (*multiply_sparse)(const Product& product, const SparseRows& x) = nullptr;
};

/// The rows that a search measures at once.
constexpr int leaf_rows = 32;

struct RowKernels {
  void (*affine)(Matrix x, const float* scale, const float* shift, Matrix y, int rows);
  void (*unary)(Unary function, float alpha, float beta, Matrix x, Matrix y, int rows);
  void (*binary)(Binary function, Matrix a, Matrix b, Matrix y, int rows);
  void (*channel_reduce)(Reduction reduction, Matrix x, Matrix y, int rows);
  /// Takes the rows into `totals`, which is padded.
  void (*accumulate)(Reduction reduction, Matrix x, int rows, double* totals);
  /// The squared distances to a leaf of [channels][leaf_rows]. Returns a bit for each within
  /// `bound`.
  std::uint32_t (*measure)(const float* leaf, const float* query, int channels, float bound,
                           float* distances);
  /// One row of an interpolation. It needs no padding.
  void (*blend)(const Blend& blend, const float* x, std::int64_t stride, std::int64_t channels,
                float* y);
  /// Adds row r of `x` to row `targets[r]` of `y`.
  void (*add_rows)(Matrix x, const int* targets, int rows, Matrix y);
  /// One step of a running softmax down each column, in powers of two. It raises `tops`, scales
  /// `sums` to match, and turns x into weights, which it adds to the last row of `sums`.
  void (*weigh_columns)(Matrix x, int rows, float* tops, Matrix sums, int sum_rows);
};

/// What the kernels are compiled for. `baseline` is what every CPU of the architecture has.
enum class Target { baseline, avx2, avx512, avx512_bf16 };

/// 255 times this still fits in 16 bits.
constexpr int pair_bound = 128;

/// All give the same sums.
enum class Int8Method {
  plain,
  bounded_pairs,  ///< Weights 2i and 2i + 1 of a column must add up to within `pair_bound` of 0.
  dots,           ///< The CPU must have VNNI of the target's width, or Arm's dot products.
};

/// Null if this build lacks the target. The CPU must have it.
const ProductKernels* fp32_kernels(Target target);
const ProductKernels* bf16_kernels(Target target);
const ProductKernels* int8_kernels(Target target, Int8Method method);
const RowKernels* row_kernels(Target target);

}  // namespace pointmill::cpu
