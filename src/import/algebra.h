#pragma once

#include "import/lifted.h"

// Arithmetic on lifted tensors, with NumPy's broadcasting. Operators are written in these terms,
// and so need not know which axis is which.
namespace pointmill::lifting {

Lifted unary(Unary function, const Lifted& x, float alpha = 0, float beta = 0);
Lifted binary(Binary function, const Lifted& x, const Lifted& y);
Lifted binary(Binary function, const Lifted& x, double y);
Lifted where(const Lifted& condition, const Lifted& x, const Lifted& y);
Lifted truncate(const Lifted& x);
/// Integers lose their high bits. Those of 32 bits or more are exact here only far below that.
Lifted wrapped(const Lifted& x, onnx::DataType type);

/// A product or quotient. A fixed-shape export holds its number of points as a constant; where `y`
/// is that constant and turns a sum over the points into a mean, each cloud's own count is used.
Lifted scale(Binary function, const Lifted& x, const Lifted& y);
/// `x`, but 0 for a cloud with no points.
Lifted zero_if_empty(const Lifted& x);

/// Leaves `axes` with size 1.
Lifted reduce(Reduction reduction, const Lifted& x, const Integers& axes);
/// The sum of x * y over `axes`, which it leaves with size 1. The ranks are equal.
Lifted contract(const Lifted& x, const Lifted& y, const Integers& axes);

#define POINTMILL_LIFTED_OPERATOR(symbol, function)                                           \
  inline Lifted operator symbol(const Lifted& x, const Lifted& y) {                           \
    return binary(function, x, y);                                                            \
  }                                                                                           \
  inline Lifted operator symbol(const Lifted& x, double y) { return binary(function, x, y); } \
  inline Lifted operator symbol(double x, const Lifted& y) {                                  \
    return binary(function, scalar(*y.lifting, x), y);                                        \
  }
POINTMILL_LIFTED_OPERATOR(+, Binary::add)
POINTMILL_LIFTED_OPERATOR(-, Binary::subtract)
POINTMILL_LIFTED_OPERATOR(*, Binary::multiply)
POINTMILL_LIFTED_OPERATOR(/, Binary::divide)
POINTMILL_LIFTED_OPERATOR(>, Binary::greater)
#undef POINTMILL_LIFTED_OPERATOR

}  // namespace pointmill::lifting
