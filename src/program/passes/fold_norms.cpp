// Folds a scale and shift, such as a batch norm, into the linear before it. One that comes before
// a linear stays: it may centre coordinates that would otherwise lose their low bits.

#include <algorithm>
#include <cmath>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

bool all_equal(const Numbers& numbers, float value) {
  return std::ranges::all_of(numbers, [&](float number) { return number == value; });
}

Replacement absorb(Rewriter& builder, Operation layer, const Operation& affine) {
  const std::size_t width = layer.weights.size() / layer.channels;
  std::vector<float> weights = layer.weights.copy();
  std::vector<float> bias(layer.channels);
  for (std::size_t n = 0; n < bias.size(); ++n) {
    const double scale = affine.weights[n];
    for (std::size_t k = 0; k < width; ++k) weights[n * width + k] *= affine.weights[n];
    bias[n] = static_cast<float>((layer.bias.empty() ? 0 : layer.bias[n]) * scale + affine.bias[n]);
  }
  const auto finite = [](float number) { return std::isfinite(number); };
  if (!std::ranges::all_of(weights, finite) || !std::ranges::all_of(bias, finite)) return {};
  layer.weights = std::move(weights);
  layer.bias = std::move(bias);
  return builder.append(std::move(layer));
}

}  // namespace

Rewritten fold_norms(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& operation) -> Replacement {
    if (operation.kind == OpKind::unary && operation.unary == Unary::identity) {
      return operation.operands[0];
    }
    if (operation.kind != OpKind::affine) return {};
    const ValueId x = operation.operands[0];
    if (all_equal(operation.weights, 1) && all_equal(operation.bias, 0)) return x;
    if (const auto linear = builder.absorbable(x, OpKind::linear)) {
      return absorb(builder, *linear, operation);
    }
    const auto inner = builder.absorbable(x, OpKind::affine);
    if (inner && all_equal(inner->bias, 0)) return absorb(builder, *inner, operation);
    return {};
  });
}

}  // namespace pointmill
