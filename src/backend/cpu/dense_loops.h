// Products in any precision. `Operands` has a `Sum`, and a `multiply_add` of words into it.
// Highway's kind of guard lets it in once for each target.
#if defined(POINTMILL_CPU_DENSE_LOOPS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POINTMILL_CPU_DENSE_LOOPS_H
#undef POINTMILL_CPU_DENSE_LOOPS_H
#else
#define POINTMILL_CPU_DENSE_LOOPS_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>
#include <type_traits>

#include "backend/cpu/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {

// Sums, one row of weights and one broadcast value fill the registers: 6 * 2 + 2 + 1 of the 16 of
// AVX2, and 6 * 4 + 4 + 1 of the 32 of AVX-512 and NEON. Twelve sums hide the latency of two FMA
// units, and more rows would run out of address registers.
constexpr int block_rows = 6;
constexpr int panel_vectors = (HWY_ARCH_ARM_A64 || lanes == 16) ? 4 : 2;
constexpr int panel_width = panel_vectors * lanes;

/// A vector of a row that has no padding, with zeros after its end.
HWY_INLINE Vector load_within(const float* row, int channels, int first) {
  if (first + lanes <= channels) return hn::LoadU(floats, row + first);
  return first < channels ? hn::LoadN(floats, row + first, channels - first) : hn::Zero(floats);
}

/// GCC would carry each integer sum through a loop twice, as two types, and run out of registers.
HWY_INLINE void settle([[maybe_unused]] Integers& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  asm("" : "+v"(sum.raw));
#endif
}
HWY_INLINE void settle(Vector& /*sum*/) {}

template <typename Operands, typename Sum, int Rows, int Vectors>
HWY_INLINE void sum_block(const Product& product, const float* weights, int row,
                          Sum (&sums)[Vectors][Rows]) {
  POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) sums[v][r] = hn::Zero(hn::DFromV<Sum>());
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
        sums[v][r] = Operands::multiply_add(value, panel_row[v], sums[v][r]);
      }
    }
    weights += depth_step;
  } while (++x != end);
  POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) settle(sums[v][r]);
  }
}

template <typename Operands, int Rows, int Vectors>
HWY_NOINLINE void multiply_block(const Product& product, const float* weights, int row,
                                 int column) {
  using Sum = typename Operands::Sum;
  Sum sums[Vectors][Rows];
  sum_block<Operands>(product, weights, row, sums);
  if constexpr (std::is_same_v<Sum, Integers> && Rows * Vectors < block_rows * panel_vectors) {
    alignas(64) float edge[Rows * Vectors * lanes];
    POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
      POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) {
        hn::Store(hn::BitCast(floats, sums[v][r]), floats, edge + (r * Vectors + v) * lanes);
      }
    }
    finish_integers(product, row, column, {edge, Vectors * lanes, Vectors * lanes}, Rows);
  } else {
    POINTMILL_UNROLLED for (int v = 0; v < Vectors; ++v) {
      finish(product, row, column + v * lanes, sums[v]);
    }
  }
}

/// For whole blocks of rows that `share_pool`: one epilogue serves them all.
template <typename Operands>
HWY_NOINLINE void pool_blocks(const Product& product, const float* weights, int rows, int column) {
  alignas(64) std::int32_t largest[panel_width];
  std::ranges::fill(largest, std::numeric_limits<std::int32_t>::min());
  for (int row = 0; row < rows; row += block_rows) {
    Integers sums[panel_vectors][block_rows];
    sum_block<Operands>(product, weights, row, sums);
    POINTMILL_UNROLLED for (int v = 0; v < panel_vectors; ++v) {
      Integers top = hn::Load(integers, largest + v * lanes);
      POINTMILL_UNROLLED for (const Integers sum : sums[v]) top = hn::Max(top, sum);
      hn::Store(top, integers, largest + v * lanes);
    }
    asm("" : "+m"(largest));  // There are no registers left for it.
  }
  for (int c = 0; c < panel_width; c += lanes) {
    Integers top[] = {hn::Load(integers, largest + c)};
    finish(product, 0, column + c, top);
  }
}

/// All rows pass one panel of weights while it is in the nearest cache.
template <typename Operands, int Vectors>
void multiply_panel(const Product& product, const float* weights, int column) {
  int row = 0;
  if constexpr (std::is_same_v<typename Operands::Sum, Integers> && Vectors == panel_vectors) {
    if (product.rows >= block_rows && share_pool(product, 0, product.rows)) {
      row = product.rows / block_rows * block_rows;
      pool_blocks<Operands>(product, weights, row, column);
    }
  }
  for (; row + block_rows <= product.rows; row += block_rows) {
    multiply_block<Operands, block_rows, Vectors>(product, weights, row, column);
  }
  for (; row + 2 <= product.rows; row += 2) {
    multiply_block<Operands, 2, Vectors>(product, weights, row, column);
  }
  if (row < product.rows) multiply_block<Operands, 1, Vectors>(product, weights, row, column);
}

template <typename Operands>
void multiply(const Product& product) {
  for (int column = product.first_column; column < product.end_column; column += panel_width) {
    const float* panel = product.weights + column * product.column_step;
    const int vectors = divide_up(product.end_column - column, lanes);
    if (vectors >= panel_vectors) {
      multiply_panel<Operands, panel_vectors>(product, panel, column);
      continue;
    }
    if (vectors >= 2) multiply_panel<Operands, 2>(product, panel, column);
    if (vectors % 2 == 1) {
      const int last = (vectors - 1) * lanes;
      multiply_panel<Operands, 1>(product, panel + last, column + last);
    }
  }
}

template <typename Sum>
void multiply_blocks(const Product& shared, const BlockUnit& unit) {
  constexpr int side = BlockUnit::side;
  const Product product = shared;  // No store can alias a copy, so its fields stay in registers.
  alignas(64) float sums[side * side];
  unit.acquire();
  for (int column = product.first_column; column < product.end_column; column += side) {
    const Matrix block{sums, side, std::min(side, product.end_column - column)};
    for (int row = 0; row < product.rows; row += side) {
      unit.multiply(product.x.row(row), product.x.stride,
                    product.weights + column * product.column_step, product.x.channels, sums);
      finish_block<Sum>(product, row, column, block, std::min(side, product.rows - row));
    }
  }
  unit.release();
}

}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
