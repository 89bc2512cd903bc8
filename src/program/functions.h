#pragma once

#include <string_view>

#include "pointmill/reduction.h"

namespace pointmill {

/// Elementwise functions of one value. `a` and `b` are the operation's `alpha` and `beta`.
/// NaN in gives NaN out.
enum class Unary {
  identity,
  relu,
  leaky_relu,  ///< x < 0 ? a * x : x
  clip,        ///< x held within [a, b]
  elu,         ///< x < 0 ? a * (exp(x) - 1) : x
  sigmoid,
  tanh,
  softplus,
  erf,
  exp,
  log,
  sqrt,
  abs,
  sign,
  floor,
  round,  ///< Halves go to even.
  gelu,   ///< With erf, not its approximation by tanh.
  sin,
  cos,
};
constexpr Unary last_unary = Unary::cos;

/// Orders of voxels in space. A swapped one has x and y change places.
enum class Curve { z, z_swapped, hilbert, hilbert_swapped };

enum class Binary {
  add,
  subtract,
  multiply,
  divide,
  maximum,  ///< NaN if either is.
  minimum,
  power,
  greater,  ///< 1 or 0
  equal,    ///< 1 or 0
  keep,     ///< y != 0 ? x : 0, even where x is not finite
};

std::string_view name_of(Unary function);
std::string_view name_of(Binary function);
std::string_view name_of(Reduction reduction);
/// As Pointcept names it.
std::string_view name_of(Curve curve);

double evaluate(Unary function, double x, double alpha, double beta);
double evaluate(Binary function, double x, double y);

/// Whether a larger argument never gives a smaller result, so that it commutes with max and min.
bool never_falls(Unary function, double alpha);

}  // namespace pointmill
