#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/site.h"

namespace pointmill::lifting {
namespace {

Lifted hard_sigmoid(const Lifted& x, double alpha, double beta) {
  return unary(Unary::clip, x * alpha + beta, 0, 1);
}

Lifted clip(const Site& site) {
  const auto is_number = [&](std::size_t input) {
    return !site.has(input) || site.call.inputs[input] != nullptr;
  };
  if (is_number(1) && is_number(2)) {
    const auto bound = [&](std::size_t input, float otherwise) {
      return site.has(input) ? static_cast<float>(site.call[input].scalar()) : otherwise;
    };
    return unary(Unary::clip, site[0], bound(1, -INFINITY), bound(2, INFINITY));
  }
  const Lifted raised = site.has(1) ? binary(Binary::maximum, site[0], site[1]) : site[0];
  return site.has(2) ? binary(Binary::minimum, raised, site[2]) : raised;
}

Lifted gelu(const Site& site) {
  const Lifted x = site[0];
  if (site.node.text("approximate", "none") != "tanh") {
    return x * (unary(Unary::erf, x / std::numbers::sqrt2) * 0.5 + 0.5);
  }
  const double root = std::sqrt(2 / std::numbers::pi);
  return x * (unary(Unary::tanh, x * (x * x * (0.044715 * root) + root)) * 0.5 + 0.5);
}

Lifted celu(const Site& site) {
  const float alpha = site.node.real("alpha", 1);
  const Lifted x = site[0];
  return unary(Unary::relu, x) +
         unary(Unary::clip, (unary(Unary::exp, x / alpha) - 1) * alpha, -INFINITY, 0);
}

Lifted selu(const Site& site) {
  return unary(Unary::elu, site[0], site.node.real("alpha", 1.6732632F)) *
         site.node.real("gamma", 1.050701F);
}

Lifted shrink(const Site& site) {
  const Lifted x = site[0];
  const float bias = site.node.real("bias", 0);
  const float limit = site.node.real("lambd", 0.5F);
  return where(-limit > x, x + bias, binary(Binary::keep, x - bias, x > limit));
}

/// The first guess is within 0.08. Each step adds the tangent of the error, which cubes it.
Lifted arctangent(const Lifted& x) {
  const Lifted slope = unary(Unary::clip, x, -1e18F, 1e18F);
  Lifted angle = slope / (unary(Unary::abs, slope) + 1) * (std::numbers::pi / 2);
  for (int step = 0; step < 2; ++step) {
    const Lifted sine = unary(Unary::sin, angle);
    const Lifted cosine = unary(Unary::cos, angle);
    angle = angle + (slope * cosine - sine) / (cosine + slope * sine);
  }
  return angle;
}

Lifted hyperbolic_cosine(const Lifted& x) {
  return (unary(Unary::exp, x) + unary(Unary::exp, x * -1)) * 0.5;
}

Lifted dropout(const Site& site) {
  if (site.has(2) && site.call[2].scalar() != 0 && !(site.has(1) && site.call[1].scalar() == 0)) {
    fail("it is in training mode, and so random; export the model in evaluation mode");
  }
  return site[0];
}

template <Unary Function>
Lifted direct(const Site& site) {
  return unary(Function, site[0]);
}

}  // namespace

#define POINTMILL_FORMULA(formula)                       \
  [](const Site& site) {                                 \
    const Lifted x = site[0];                            \
    [[maybe_unused]] const onnx::Node& node = site.node; \
    return (formula);                                    \
  }

Operators activation_operators() {
  return {
      {"Abs", direct<Unary::abs>},
      {"Acos", POINTMILL_FORMULA(arctangent(unary(Unary::sqrt, (1 - x) / (1 + x))) * 2)},
      {"Asin", POINTMILL_FORMULA(arctangent(x / unary(Unary::sqrt, (1 - x) * (1 + x))))},
      {"Atan", POINTMILL_FORMULA(arctangent(x))},
      {"Ceil", POINTMILL_FORMULA(0 - unary(Unary::floor, 0 - x))},
      {"Celu", celu},
      {"Clip", clip},
      {"Cos", direct<Unary::cos>},
      {"Cosh", POINTMILL_FORMULA(hyperbolic_cosine(x))},
      {"Dropout", dropout},
      {"Elu", POINTMILL_FORMULA(unary(Unary::elu, x, node.real("alpha", 1)))},
      {"Erf", direct<Unary::erf>},
      {"Exp", direct<Unary::exp>},
      {"Floor", direct<Unary::floor>},
      {"Gelu", gelu},
      {"HardSigmoid",
       POINTMILL_FORMULA(hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5F)))},
      {"HardSwish", POINTMILL_FORMULA(x * hard_sigmoid(x, 1.0 / 6, 0.5))},
      {"LeakyRelu", POINTMILL_FORMULA(unary(Unary::leaky_relu, x, node.real("alpha", 0.01F)))},
      {"Log", direct<Unary::log>},
      {"Mish", POINTMILL_FORMULA(x * unary(Unary::tanh, unary(Unary::softplus, x)))},
      {"Neg", POINTMILL_FORMULA(x * -1)},
      {"PRelu",
       POINTMILL_FORMULA(unary(Unary::relu, x) + unary(Unary::clip, x, -INFINITY, 0) * site[1])},
      {"Reciprocal", POINTMILL_FORMULA(1 / x)},
      {"Relu", direct<Unary::relu>},
      {"Round", direct<Unary::round>},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", direct<Unary::sigmoid>},
      {"Sign", direct<Unary::sign>},
      {"Sin", direct<Unary::sin>},
      {"Sinh", POINTMILL_FORMULA(unary(Unary::tanh, x) * hyperbolic_cosine(x))},
      {"Softplus", direct<Unary::softplus>},
      {"Softsign", POINTMILL_FORMULA(x / (unary(Unary::abs, x) + 1))},
      {"Sqrt", direct<Unary::sqrt>},
      {"Swish", POINTMILL_FORMULA(x * unary(Unary::sigmoid, x * node.real("alpha", 1)))},
      {"Tan", POINTMILL_FORMULA(unary(Unary::sin, x) / unary(Unary::cos, x))},
      {"Tanh", direct<Unary::tanh>},
      {"ThresholdedRelu", POINTMILL_FORMULA(binary(Binary::keep, x, x > node.real("alpha", 1)))},
  };
}

}  // namespace pointmill::lifting
