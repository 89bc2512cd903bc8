// What happens to a product's sums. Highway's kind of guard lets it in once for each target.
#if defined(POINTMILL_CPU_EPILOGUE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POINTMILL_CPU_EPILOGUE_H
#undef POINTMILL_CPU_EPILOGUE_H
#else
#define POINTMILL_CPU_EPILOGUE_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "backend/cpu/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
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

}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
