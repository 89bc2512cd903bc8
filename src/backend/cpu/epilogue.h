// What happens to a product's sums.
// Highway's kind of guard lets it in once for each target.
#if defined(POINTMILL_CPU_EPILOGUE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POINTMILL_CPU_EPILOGUE_H
#undef POINTMILL_CPU_EPILOGUE_H
#else
#define POINTMILL_CPU_EPILOGUE_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "backend/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Integers = hn::Vec<hn::RebindToSigned<Floats>>;
constexpr Floats floats;
constexpr hn::RebindToSigned<Floats> integers;
constexpr int lanes = hn::MaxLanes(floats);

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

HWY_INLINE Vector scaled(const Product& product, int column, Integers sum) {
  const Integers exact = hn::Add(sum, hn::Load(integers, product.offsets + column));
  return hn::Mul(hn::ConvertTo(floats, exact), hn::Load(floats, product.scales + column));
}

/// Whether these rows all raise the same maxima. The epilogue keeps the order of their integer
/// sums, so only the largest needs it.
HWY_INLINE bool share_pool(const Product& product, int row, int rows) {
  const int* pools = product.pool_of_row;
  return pools != nullptr && pools[row] == pools[row + rows - 1];
}

template <int Rows>
HWY_INLINE void finish(const Product& product, int row, int column, Integers (&sums)[Rows]) {
  if (Rows > 1 && share_pool(product, row, Rows)) {
    POINTMILL_UNROLLED for (int r = 1; r < Rows; ++r) sums[0] = hn::Max(sums[0], sums[r]);
    Vector largest[] = {scaled(product, column, sums[0])};
    return finish(product, row, column, largest);
  }
  Vector values[Rows];
  POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) values[r] = scaled(product, column, sums[r]);
  finish(product, row, column, values);
}

/// Sums of either kind lie in memory as floats.
template <typename Sum>
HWY_INLINE Sum load_sum(const float* place) {
  return hn::BitCast(hn::DFromV<Sum>(), hn::Load(floats, place));
}

template <typename Sum, int Rows>
HWY_INLINE void finish_rows(const Product& product, int row, int column, Matrix block) {
  for (int c = 0; c < block.channels; c += lanes) {
    Sum sums[Rows];
    POINTMILL_UNROLLED for (int r = 0; r < Rows; ++r) sums[r] = load_sum<Sum>(block.row(r) + c);
    finish(product, row, column + c, sums);
  }
}

HWY_INLINE void finish_largest(const Product& product, int row, int column, Matrix block,
                               int rows) {
  for (int c = 0; c < block.channels; c += lanes) {
    Integers largest[] = {load_sum<Integers>(block.data + c)};
    POINTMILL_UNROLLED for (int r = 1; r < rows; ++r) {
      largest[0] = hn::Max(largest[0], load_sum<Integers>(block.row(r) + c));
    }
    finish(product, row, column + c, largest);
  }
}

template <typename Sum>
HWY_INLINE void finish_each_row(const Product& product, int row, int column, Matrix block,
                                int rows) {
  constexpr int rows_at_once = 8;  // Divides a tile and an AMX block, and fits in 16 registers.
  int r = 0;
  for (; r + rows_at_once <= rows; r += rows_at_once) {
    finish_rows<Sum, rows_at_once>(product, row + r, column, block.from_row(r));
  }
  for (; r < rows; ++r) finish_rows<Sum, 1>(product, row + r, column, block.from_row(r));
}

/// One copy serves all the INT8 kernels, to save build time.
inline HWY_NOINLINE void finish_integers(const Product& shared, int row, int column, Matrix block,
                                         int rows) {
  if (share_pool(shared, row, rows)) return finish_largest(shared, row, column, block, rows);
  const Product product = shared;  // No store can alias a copy, so its fields stay in registers.
  finish_each_row<Integers>(product, row, column, block, rows);
}

/// The epilogue for sums that are in memory.
template <typename Sum>
HWY_INLINE void finish_block(const Product& product, int row, int column, Matrix block, int rows) {
  if constexpr (std::is_same_v<Sum, Integers>) {
    finish_integers(product, row, column, block, rows);
  } else {
    finish_each_row<Sum>(product, row, column, block, rows);
  }
}

}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
