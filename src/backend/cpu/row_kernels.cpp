// Highway compiles this file once for each target.
#include "backend/cpu/targets.h"

#include <array>
#include <bit>
#include <limits>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

// An expression of the vector x, or of a and b, as a function.
#define POINTMILL_OF_X(expression) [&](Vector x) HWY_ATTR { return expression; }
#define POINTMILL_OF_AB(expression) [&](Vector a, Vector b) HWY_ATTR { return expression; }

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr int lanes = hn::MaxLanes(floats);
constexpr float largest = std::numeric_limits<float>::max();
constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector all(float value) { return hn::Set(floats, value); }
HWY_INLINE Vector if_negative(Vector x, Vector yes, Vector no) {
  return hn::IfThenElse(hn::Lt(x, all(0)), yes, no);
}

template <typename V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::NaN(hn::DFromV<V>()), hn::Max(a, b));
}
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::Neg(maximum(hn::Neg(a), hn::Neg(b))); }

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector small = hn::Exp(floats, hn::Neg(hn::Abs(x)));
  return hn::Div(if_negative(x, small, all(1)), hn::Add(all(1), small));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(hn::Max(x, all(0)), hn::Log1p(floats, hn::Exp(floats, hn::Neg(hn::Abs(x)))));
}

/// The highest power's coefficient comes first.
template <std::size_t Count>
HWY_INLINE Vector polynomial(Vector x, const float (&coefficients)[Count]) {
  Vector sum = all(coefficients[0]);
  for (std::size_t i = 1; i < Count; ++i) sum = hn::MulAdd(sum, x, all(coefficients[i]));
  return sum;
}

/// The Taylor series below 1, and formula 7.1.26 of Abramowitz and Stegun from there on.
HWY_INLINE Vector error_function(Vector x) {
  constexpr float series[] = {-1.F / 6894720, 1.F / 685440, -1.F / 75600, 1.F / 9360, -1.F / 1320,
                              1.F / 216,      -1.F / 42,    1.F / 10,     -1.F / 3,   1};
  constexpr float tail[] = {1.061405429F,  -1.453152027F, 1.421413741F,
                            -0.284496736F, 0.254829592F,  0};
  constexpr float two_over_root_pi = 1.128379167F;
  const Vector size = hn::Min(hn::Abs(x), all(5));  // From there on it rounds to 1.
  const Vector square = hn::Mul(size, size);
  const Vector near = hn::Mul(hn::Mul(size, all(two_over_root_pi)), polynomial(square, series));
  const Vector t = hn::Div(all(1), hn::MulAdd(size, all(0.3275911F), all(1)));
  const Vector far = hn::NegMulAdd(polynomial(t, tail), hn::Exp(floats, hn::Neg(square)), all(1));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, all(1)), near, far), x);
}

constexpr float gelu_limit = 12;

/// The normal distribution's tail is exp(-x² / 2) times a smooth rest, which `rest` fits. 1 + erf
/// would lose all digits of a small result.
HWY_INLINE Vector gelu(Vector x) {
  constexpr float rest[] = {-0.020464465F,  0.00102979573F, 0.0441506952F, -0.00754383532F,
                            -0.0910413712F, -0.0138206575F, 0.225355729F,  0.413744867F,
                            0.405136734F,   0.258572668F};
  constexpr float exponential[] = {1.F / 24, 1.F / 6, 0.5F, 1, 1};
  const Vector size = hn::Min(hn::Abs(x), all(gelu_limit));
  // It has 12 bits, so that its square is exact.
  const Vector high = hn::And(size, all(std::bit_cast<float>(0xfffff000U)));
  const Vector lost = hn::Mul(hn::Mul(hn::Sub(high, size), hn::Add(high, size)), all(0.5F));
  const Vector bell = hn::Mul(hn::Exp(floats, hn::Mul(hn::Mul(high, high), all(-0.5F))),
                              polynomial(lost, exponential));
  const Vector t = hn::Div(all(1), hn::MulAdd(size, all(0.3F), all(1)));
  const Vector tail = hn::Mul(hn::Mul(bell, t), polynomial(hn::Sub(t, all(0.6F)), rest));
  return hn::Mul(x, if_negative(x, tail, hn::Sub(all(1), tail)));
}

struct UnaryCall {
  Unary function;
  float alpha;
  float beta;
  Matrix x;
  Matrix y;
  int rows;

  /// `fast` need only be right from `low` to `high`. Other arguments, NaN among them, are rare and
  /// go to the scalar definition.
  template <typename Fast>
  void within(float low, float high, const Fast& fast) const {
    for (int row = 0; row < rows; ++row) {
      const float* in = x.row(row);
      float* out = y.row(row);
      for (int c = 0; c < y.channels; c += lanes) {
        const Vector value = hn::Load(floats, in + c);
        hn::Store(fast(value), floats, out + c);
        const auto inside = hn::And(hn::Ge(value, all(low)), hn::Le(value, all(high)));
        if (hn::AllTrue(floats, inside)) continue;
        for (int i = c; i < c + lanes && i < y.channels; ++i) {
          if (in[i] >= low && in[i] <= high) continue;
          out[i] = static_cast<float>(evaluate(function, in[i], alpha, beta));
        }
      }
    }
  }

  template <typename Fast>
  void if_finite(const Fast& fast) const {
    within(-largest, largest, fast);
  }
};

void unary(Unary function, float alpha, float beta, Matrix input, Matrix y, int rows) {
  constexpr float exp_limit = 88;     // Just short of overflow.
  constexpr float angle_limit = 256;  // Without FMA, argument reduction loses digits beyond it.
  const UnaryCall call{function, alpha, beta, input, y, rows};
  const Vector a = all(alpha);
  switch (function) {
    case Unary::identity: return call.if_finite(POINTMILL_OF_X(x));
    case Unary::relu: return call.if_finite(POINTMILL_OF_X(if_negative(x, all(0), x)));
    case Unary::leaky_relu: return call.if_finite(POINTMILL_OF_X(if_negative(x, hn::Mul(a, x), x)));
    case Unary::clip: return call.if_finite(POINTMILL_OF_X(hn::Min(hn::Max(x, a), all(beta))));
    case Unary::elu:
      return call.if_finite(POINTMILL_OF_X(if_negative(x, hn::Mul(a, hn::Expm1(floats, x)), x)));
    case Unary::sigmoid: return call.if_finite(POINTMILL_OF_X(sigmoid(x)));
    case Unary::tanh: return call.if_finite(POINTMILL_OF_X(hn::Tanh(floats, x)));
    case Unary::softplus: return call.if_finite(POINTMILL_OF_X(softplus(x)));
    case Unary::erf: return call.if_finite(POINTMILL_OF_X(error_function(x)));
    case Unary::exp: return call.within(-largest, exp_limit, POINTMILL_OF_X(hn::Exp(floats, x)));
    case Unary::log:
      return call.within(std::numeric_limits<float>::min(), largest,
                         POINTMILL_OF_X(hn::Log(floats, x)));
    case Unary::sqrt: return call.if_finite(POINTMILL_OF_X(hn::Sqrt(x)));
    case Unary::abs: return call.if_finite(POINTMILL_OF_X(hn::Abs(x)));
    case Unary::sign:
      return call.if_finite(
          POINTMILL_OF_X(hn::IfThenElse(hn::Eq(x, all(0)), x, hn::CopySign(all(1), x))));
    case Unary::floor: return call.if_finite(POINTMILL_OF_X(hn::Floor(x)));
    case Unary::round: return call.if_finite(POINTMILL_OF_X(hn::Round(x)));
    case Unary::gelu: return call.within(-gelu_limit, largest, POINTMILL_OF_X(gelu(x)));
    case Unary::sin:
      return call.within(-angle_limit, angle_limit, POINTMILL_OF_X(hn::Sin(floats, x)));
    case Unary::cos:
      return call.within(-angle_limit, angle_limit, POINTMILL_OF_X(hn::Cos(floats, x)));
  }
}

/// One channel stands for all.
HWY_INLINE Vector load_operand(const Matrix& x, int row, int channel) {
  return x.channels == 1 ? all(*x.row(row)) : hn::Load(floats, x.row(row) + channel);
}

void power(Matrix base, Matrix exponent, Matrix y, int rows) {
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < y.channels; ++c) {
      const float a = base.row(row)[base.channels == 1 ? 0 : c];
      const float b = exponent.row(row)[exponent.channels == 1 ? 0 : c];
      y.row(row)[c] = b == 2 ? a * a : static_cast<float>(evaluate(Binary::power, a, b));
    }
  }
}

void binary(Binary function, Matrix left, Matrix right, Matrix y, int rows) {
  const auto map = [&](const auto& combine) HWY_ATTR {
    for (int row = 0; row < rows; ++row) {
      for (int c = 0; c < y.channels; c += lanes) {
        hn::Store(combine(load_operand(left, row, c), load_operand(right, row, c)), floats,
                  y.row(row) + c);
      }
    }
  };
  switch (function) {
    case Binary::add: return map(POINTMILL_OF_AB(hn::Add(a, b)));
    case Binary::subtract: return map(POINTMILL_OF_AB(hn::Sub(a, b)));
    case Binary::multiply: return map(POINTMILL_OF_AB(hn::Mul(a, b)));
    case Binary::divide: return map(POINTMILL_OF_AB(hn::Div(a, b)));
    case Binary::maximum: return map(POINTMILL_OF_AB(maximum(a, b)));
    case Binary::minimum: return map(POINTMILL_OF_AB(minimum(a, b)));
    case Binary::power: return power(left, right, y, rows);
    case Binary::greater: return map(POINTMILL_OF_AB(hn::IfThenElseZero(hn::Gt(a, b), all(1))));
    case Binary::equal: return map(POINTMILL_OF_AB(hn::IfThenElseZero(hn::Eq(a, b), all(1))));
    case Binary::keep: return map(POINTMILL_OF_AB(hn::IfThenZeroElse(hn::Eq(b, all(0)), a)));
  }
}

void affine(Matrix x, const float* scale, const float* shift, Matrix y, int rows) {
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < y.channels; c += lanes) {
      const Vector value = hn::Load(floats, x.row(row) + c);
      hn::Store(hn::MulAdd(value, hn::Load(floats, scale + c), hn::Load(floats, shift + c)), floats,
                y.row(row) + c);
    }
  }
}

void channel_reduce(Reduction reduction, Matrix x, Matrix y, int rows) {
  const bool sums = reduction == Reduction::sum;
  const Vector neutral = all(sums ? 0 : -infinity);
  for (int row = 0; row < rows; ++row) {
    Vector total = neutral;
    for (int c = 0; c < x.channels; c += lanes) {
      const auto real = hn::FirstN(floats, HWY_MIN(lanes, x.channels - c));
      const Vector value = hn::IfThenElse(real, hn::Load(floats, x.row(row) + c), neutral);
      total = sums ? hn::Add(total, value) : maximum(total, value);
    }
    // A sum also passes on a NaN, which a maximum across lanes may drop.
    const bool as_sum = sums || !hn::AllFalse(floats, hn::IsNaN(total));
    hn::Store(as_sum ? hn::SumOfLanes(floats, total) : hn::MaxOfLanes(floats, total), floats,
              y.row(row));
  }
}

void accumulate(Reduction reduction, Matrix x, int rows, double* totals) {
  constexpr hn::ScalableTag<double> doubles;
  constexpr hn::Rebind<float, decltype(doubles)> narrow;
  constexpr int step = hn::MaxLanes(doubles);
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < x.channels; c += step) {
      const auto value = hn::PromoteTo(doubles, hn::Load(narrow, x.row(row) + c));
      const auto total = hn::Load(doubles, totals + c);
      hn::Store(reduction == Reduction::sum ? hn::Add(total, value) : maximum(total, value),
                doubles, totals + c);
    }
  }
}

std::uint32_t measure(const float* leaf, const float* query, int channels, float bound,
                      float* distances) {
  constexpr int parts = leaf_rows / lanes;
  Vector sums[parts];
  POINTMILL_UNROLLED for (Vector& sum : sums) sum = all(0);
  for (int c = 0; c < channels; ++c, leaf += leaf_rows) {
    const Vector own = all(query[c]);
    POINTMILL_UNROLLED for (int part = 0; part < parts; ++part) {
      const Vector difference = hn::Sub(own, hn::Load(floats, leaf + part * lanes));
      sums[part] = hn::Add(sums[part], hn::Mul(difference, difference));
    }
  }
  std::uint32_t within = 0;
  POINTMILL_UNROLLED for (int part = 0; part < parts; ++part) {
    hn::StoreU(sums[part], floats, distances + part * lanes);
    within |= hn::BitsFromMask(floats, hn::Le(sums[part], all(bound))) << (part * lanes);
  }
  return within;
}

void blend(const Blend& blend, const float* x, std::int64_t stride, std::int64_t channels,
           float* y) {
  for (std::int64_t c = 0; c < channels; c += lanes) {
    const std::size_t count = HWY_MIN(lanes, channels - c);
    Vector sum = all(0);
    POINTMILL_UNROLLED for (int j = 0; j < 3; ++j) {
      if (blend.rows[j] < 0) continue;
      sum = hn::MulAdd(all(blend.shares[j]),
                       hn::LoadN(floats, x + blend.rows[j] * stride + c, count), sum);
    }
    hn::StoreN(sum, floats, y + c, count);
  }
}

void add_rows(Matrix x, const int* targets, int rows, Matrix y) {
  for (int row = 0; row < rows; ++row) {
    const float* term = x.row(row);
    float* sum = y.row(targets[row]);
    for (int c = 0; c < y.channels; c += lanes) {
      hn::Store(hn::Add(hn::Load(floats, sum + c), hn::Load(floats, term + c)), floats, sum + c);
    }
  }
}

/// For x from -100 to 0, within 2e-7, in half the steps of Highway's.
HWY_INLINE Vector power_of_two(Vector x) {
  constexpr float series[] = {
      1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1};
  const hn::RebindToSigned<Floats> integers;
  const Vector magic = all(0x1.8p23F);  // Adding it leaves the whole part in the low bits.
  const Vector shifted = hn::Add(x, magic);
  const Vector fraction = polynomial(hn::Sub(x, hn::Sub(shifted, magic)), series);
  return hn::BitCast(floats, hn::Add(hn::BitCast(integers, fraction),
                                     hn::ShiftLeft<23>(hn::BitCast(integers, shifted))));
}

void weigh_columns(Matrix x, int rows, float* tops, Matrix sums, int sum_rows) {
  // A smaller weight adds nothing to a total of 1 or more, and could be subnormal, which is slow.
  const Vector least = all(-100);
  for (int c = 0; c < x.channels; c += lanes) {
    const Vector before = hn::Load(floats, tops + c);
    Vector top = before;
    Vector probe = all(0);  // Stays 0 while all are finite.
    for (int row = 0; row < rows; ++row) {
      const Vector score = hn::Load(floats, x.row(row) + c);
      top = hn::Max(top, score);
      probe = hn::Or(probe, hn::Sub(score, score));
    }
    hn::Store(top, floats, tops + c);
    const auto weigh = [&](Vector score)
                           HWY_ATTR { return power_of_two(hn::Max(hn::Sub(score, top), least)); };
    const Vector kept = hn::Add(weigh(before), probe);
    for (int row = 0; row < sum_rows; ++row) {
      hn::Store(hn::Mul(hn::Load(floats, sums.row(row) + c), kept), floats, sums.row(row) + c);
    }
    Vector total = hn::Load(floats, sums.row(sum_rows - 1) + c);
    for (int row = 0; row < rows; ++row) {
      const Vector weight = weigh(hn::Load(floats, x.row(row) + c));
      total = hn::Add(total, weight);
      hn::Store(weight, floats, x.row(row) + c);
    }
    hn::Store(total, floats, sums.row(sum_rows - 1) + c);
  }
}

constexpr RowKernels row_functions{affine,  unary, binary,   channel_reduce, accumulate,
                                   measure, blend, add_rows, weigh_columns};

}  // namespace
}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointmill::cpu {

const RowKernels* row_kernels(Target target) { return POINTMILL_FOR_TARGET(target, row_functions); }

}  // namespace pointmill::cpu
#endif
