// Highway compiles this file once for each target.
#include "backend/cpu/targets.h"

#include <algorithm>
#include <array>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/product_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// A block of sums stays in registers only if every loop over it is unrolled.
#define POINTMILL_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Halves = hn::Repartition<hwy::bfloat16_t, Floats>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr int lanes = hn::MaxLanes(floats);

// Sums, one row of weights and one broadcast value fill the registers: 6 * 2 + 2 + 1 of the 16 of
// AVX2, and 6 * 4 + 4 + 1 of the 32 of AVX-512 and NEON. Twelve sums hide the latency of two FMA
// units, and more rows would run out of address registers.
constexpr int block_rows = 6;
constexpr int panel_vectors = (HWY_ARCH_ARM_A64 || lanes == 16) ? 4 : 2;

HWY_INLINE Vector relu(Vector x) {
#if HWY_ARCH_X86
  return hn::Max(hn::Zero(floats), x);  // It gives its second operand if that is NaN.
#else
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(floats)), x);
#endif
}

/// Raises the maxima at `target` to those of `values`. A NaN stays.
template <int Count>
HWY_INLINE void raise(float* target, const Vector (&values)[Count]) {
  Vector largest = hn::Load(floats, target);
  auto any_nan = hn::IsEitherNaN(largest, values[0]);
  POINTMILL_UNROLLED for (int i = 1; i < Count; i += 2) {
    any_nan = hn::Or(any_nan, hn::IsEitherNaN(values[i], values[std::min(i + 1, Count - 1)]));
  }
  POINTMILL_UNROLLED for (int i = 0; i < Count; ++i) largest = hn::Max(largest, values[i]);
  hn::Store(hn::IfThenElse(any_nan, hn::NaN(floats), largest), floats, target);
}

/// The epilogue, for one vector of columns.
template <int Rows>
HWY_INLINE void finish(const Product& product, int row, int column, Vector (&sums)[Rows]) {
  const Vector bias = hn::Load(floats, product.bias + column);
  POINTMILL_UNROLLED for (Vector& sum : sums) sum = hn::Add(sum, bias);
  if (product.cloud_bias.data != nullptr) {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
      const float* more = product.cloud_bias.row(product.cloud_of_row[row + r]);
      sums[r] = hn::Add(sums[r], hn::Load(floats, more + column));
    }
  }
  if (product.relu) {
    POINTMILL_UNROLLED for (Vector& sum : sums) sum = relu(sum);
  }
  const Matrix y = product.y;
  const int* pools = product.pool_of_row;
  if (pools == nullptr) {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
      hn::Store(sums[r], floats, y.row(row + r) + column);
    }
  } else if (pools[row] == pools[row + Rows - 1]) {
    raise(y.row(pools[row]) + column, sums);
  } else {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
      const Vector one[] = {sums[r]};
      raise(y.row(pools[row + r]) + column, one);
    }
  }
}

template <bool Pairs>
HWY_INLINE Vector multiply_add(Vector x, Vector weights, Vector sum) {
  if constexpr (Pairs) {
    Vector odd = hn::Zero(floats);
    const Vector even = hn::ReorderWidenMulAccumulate(floats, hn::BitCast(Halves(), x),
                                                      hn::BitCast(Halves(), weights), sum, odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  } else {
    return hn::MulAdd(x, weights, sum);
  }
}

template <bool Pairs, int Rows, int Vectors>
HWY_NOINLINE void multiply_block(const Product& product, const float* weights, int row,
                                 int column) {
  Vector sums[Vectors][Rows];
  POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) sums[v][r] = hn::Zero(floats);
  }
  const std::int64_t x_stride = product.x.stride;
  const std::int64_t depth_step = product.depth_step;
  const float* x = product.x.row(row);
  const float* const end = x + product.x.channels;
  do {
    Vector panel_row[Vectors];
    POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
      panel_row[v] = hn::LoadU(floats, weights + v * lanes);
    }
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
      const Vector value = hn::Set(floats, x[r * x_stride]);
      POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
        sums[v][r] = multiply_add<Pairs>(value, panel_row[v], sums[v][r]);
      }
    }
    weights += depth_step;
  } while (++x != end);
  POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
    finish(product, row, column + v * lanes, sums[v]);
  }
}

/// All rows pass one panel of weights while it is in the nearest cache.
template <bool Pairs, int Vectors>
void multiply_panel(const Product& product, const float* weights, int column) {
  int row = 0;
  for (; row + block_rows <= product.rows; row += block_rows) {
    multiply_block<Pairs, block_rows, Vectors>(product, weights, row, column);
  }
  for (; row + 2 <= product.rows; row += 2) {
    multiply_block<Pairs, 2, Vectors>(product, weights, row, column);
  }
  if (row < product.rows) multiply_block<Pairs, 1, Vectors>(product, weights, row, column);
}

template <bool Pairs>
void multiply(const Product& product) {
  for (int column = product.first_column; column < product.end_column;
       column += panel_vectors * lanes) {
    const float* panel = product.weights + column * product.column_step;
    const int vectors = divide_up(product.end_column - column, lanes);
    if (vectors >= panel_vectors) {
      multiply_panel<Pairs, panel_vectors>(product, panel, column);
      continue;
    }
    if (vectors >= 2) multiply_panel<Pairs, 2>(product, panel, column);
    if (vectors % 2 == 1) {
      const int last = (vectors - 1) * lanes;
      multiply_panel<Pairs, 1>(product, panel + last, column + last);
    }
  }
}

template <int Rows>
HWY_INLINE void finish_from_memory(const Product& product, int row, int column, int columns,
                                   const float* block) {
  for (int c = 0; c < columns; c += lanes) {
    Vector sums[Rows];
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
      sums[r] = hn::Load(floats, block + r * BlockUnit::side + c);
    }
    finish(product, row, column + c, sums);
  }
}

void multiply_blocks(const Product& shared, const BlockUnit& unit) {
  constexpr int side = BlockUnit::side;
  constexpr int rows_at_once = 8;  // Divides the side, and fits any target's registers.
  const Product product = shared;  // No store can alias a copy, so its fields stay in registers.
  alignas(64) float block[side * side];
  unit.acquire();
  for (int column = product.first_column; column < product.end_column; column += side) {
    const int columns = std::min(side, product.end_column - column);
    for (int row = 0; row < product.rows; row += side) {
      unit.multiply(product.x.row(row), product.x.stride,
                    product.weights + column * product.column_step, product.x.channels, block);
      const int rows = std::min(side, product.rows - row);
      int r = 0;
      for (; r + rows_at_once <= rows; r += rows_at_once) {
        finish_from_memory<rows_at_once>(product, row + r, column, columns, block + r * side);
      }
      for (; r < rows; ++r) {
        finish_from_memory<1>(product, row + r, column, columns, block + r * side);
      }
    }
  }
  unit.release();
}

void round_to_pairs(const float* x, int channels, float* pairs, int pair_count) {
  const auto load = [&](int first) HWY_ATTR {
    if (first + lanes <= channels) return hn::LoadU(floats, x + first);
    return first < channels ? hn::LoadN(floats, x + first, channels - first) : hn::Zero(floats);
  };
  for (int pair = 0; pair < pair_count; pair += lanes) {
    const auto rounded = hn::OrderedDemote2To(Halves(), load(2 * pair), load(2 * pair + lanes));
    hn::Store(hn::BitCast(floats, rounded), floats, pairs + pair);
  }
}

constexpr ProductKernels products{panel_vectors * lanes, multiply<false>, multiply<true>,
                                  multiply_blocks, round_to_pairs};

}  // namespace
}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointmill::cpu {

const ProductKernels* product_kernels(Target target) {
  return POINTMILL_FOR_TARGET(target, products);
}

}  // namespace pointmill::cpu
#endif
