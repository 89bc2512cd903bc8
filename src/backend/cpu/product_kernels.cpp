// Highway compiles this file once for each target.
#include "backend/cpu/targets.h"

#include <algorithm>
#include <array>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/product_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

using Halves = hn::Repartition<hwy::bfloat16_t, Floats>;

// Sums, one row of weights and one broadcast value fill the registers: 6 * 2 + 2 + 1 of the 16 of
// AVX2, and 6 * 4 + 4 + 1 of the 32 of AVX-512 and NEON. Twelve sums hide the latency of two FMA
// units, and more rows would run out of address registers.
constexpr int block_rows = 6;
constexpr int panel_vectors = (HWY_ARCH_ARM_A64 || lanes == 16) ? 4 : 2;
constexpr int panel_width = panel_vectors * lanes;

// A sparse row shares no weights with its neighbours, so its own sums must keep two FMA units with
// a latency of 4 busy. That takes a load for each FMA, which only these targets fold into it.
constexpr int sparse_vectors = 8;
constexpr int sparse_width = sparse_vectors * lanes;
constexpr bool sparse_pays = HWY_ARCH_X86 && lanes >= 8;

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
  for (int column = product.first_column; column < product.end_column; column += panel_width) {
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
HWY_INLINE void finish_rows(const Product& product, int row, int column, Matrix block) {
  for (int c = 0; c < block.channels; c += lanes) {
    Vector sums[Rows];
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) sums[r] = hn::Load(floats, block.row(r) + c);
    finish(product, row, column + c, sums);
  }
}

/// The epilogue for sums that are in memory.
HWY_INLINE void finish_block(const Product& product, int row, int column, Matrix block, int rows) {
  constexpr int rows_at_once = 8;  // Divides a tile and an AMX block, and fits in 16 registers.
  int r = 0;
  for (; r + rows_at_once <= rows; r += rows_at_once) {
    finish_rows<rows_at_once>(product, row + r, column, block.from_row(r));
  }
  for (; r < rows; ++r) finish_rows<1>(product, row + r, column, block.from_row(r));
}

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
      finish_block(product, row, column, block, std::min(side, product.rows - row));
    }
  }
  unit.release();
}

void drop_zeros(Matrix x, int rows, SparseRows& sparse) {
  constexpr hn::RebindToSigned<Floats> integers;
  const auto lane_offsets = hn::Mul(hn::Iota(integers, 0), hn::Set(integers, panel_width));
  float* const values = sparse.values;
  std::int32_t* const offsets = sparse.offsets;
  std::int32_t* end = sparse.ends;
  std::size_t count = 0;
  for (int first = 0; first < x.channels; first += SparseRows::block_depth) {
    const int last = std::min(first + SparseRows::block_depth, x.channels);
    for (int row = 0; row < rows; ++row) {
      for (int c = first; c < last; c += lanes) {
        const Vector value = hn::Load(floats, x.row(row) + c);
        const auto kept = hn::AndNot(hn::Eq(value, hn::Zero(floats)),
                                     hn::FirstN(floats, HWY_MIN(lanes, last - c)));
        const auto offset = hn::Add(lane_offsets, hn::Set(integers, c * panel_width));
        hn::StoreU(hn::Compress(offset, hn::RebindMask(integers, kept)), integers, offsets + count);
        hn::StoreU(hn::Compress(value, kept), floats, values + count);
        count += hn::CountTrue(floats, kept);
      }
      *end++ = static_cast<std::int32_t>(count);
    }
  }
  sparse.count = static_cast<int>(count);
}

using Panels = std::array<const float*, sparse_vectors / panel_vectors>;

/// Adds one block of the depth to each row's sums in `block`. Inlined, it would run out of
/// registers for the panels.
HWY_NOINLINE void add_lists(const SparseRows& x, int first_list, int rows, const Panels& shared,
                            float* block) {
  const Panels panels = shared;
  const float* const values = x.values;
  const std::int32_t* const offsets = x.offsets;
  const std::int32_t* const ends = x.ends + first_list;
  std::int64_t next = first_list == 0 ? 0 : ends[-1];
  for (int row = 0; row < rows; ++row, block += sparse_width) {
    Vector sums[sparse_vectors];
    POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
      sums[v] = first_list == 0 ? hn::Zero(floats) : hn::Load(floats, block + v * lanes);
    }
    for (const std::int64_t end = ends[row]; next < end; ++next) {
      const Vector value = hn::Set(floats, values[next]);
      POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
        const float* weights =
            panels[v / panel_vectors] + offsets[next] + v % panel_vectors * lanes;
        sums[v] = hn::MulAdd(value, hn::Load(floats, weights), sums[v]);
      }
    }
    POINTMILL_UNROLLED for (int v = 0; v < sparse_vectors; ++v) {
      hn::Store(sums[v], floats, block + v * lanes);
    }
  }
}

void multiply_sparse(const Product& shared, const SparseRows& x) {
  Product product = shared;
  alignas(64) float block[usual_tile_rows * sparse_width];
  for (int& column = product.first_column; column + sparse_width <= product.end_column;
       column += sparse_width) {
    Panels panels;
    for (int i = 0; i < std::ssize(panels); ++i) {
      panels[i] = product.weights + (column + i * panel_width) * product.column_step;
    }
    const int parts = divide_up(product.x.channels, SparseRows::block_depth);
    for (int part = 0; part < parts; ++part) {
      add_lists(x, part * product.rows, product.rows, panels, block);
    }
    finish_block(product, 0, column, {block, sparse_width, sparse_width}, product.rows);
  }
  multiply<false>(product);  // The columns that are left.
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

constexpr ProductKernels products{panel_width,     sparse_pays ? sparse_width : 0,
                                  multiply<false>, multiply_sparse,
                                  drop_zeros,      multiply<true>,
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
