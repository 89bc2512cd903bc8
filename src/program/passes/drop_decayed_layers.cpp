// Replaces a layer whose weights have decayed to nothing by its bias. Weight decay does this to
// whole branches of real checkpoints, and their subnormal weights are slow as well as useless.

#include <algorithm>
#include <cmath>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

// 9e-41 is typical. The margin above FLT_MIN allows for a norm that an exporter has folded in.
constexpr float decayed = 1e-30F;
// A model with weights past this might scale such a layer's output back up.
constexpr float ordinary = 1e10F;

bool all_within(const Numbers& numbers, float bound) {
  return std::ranges::all_of(numbers, [&](float value) { return std::abs(value) <= bound; });
}

}  // namespace

Rewritten drop_decayed_layers(const Program& program) {
  const bool amplifies = !std::ranges::all_of(program.operations, [](const Operation& operation) {
    return all_within(operation.weights, ordinary) && all_within(operation.bias, ordinary);
  });
  const float bound = amplifies ? 0 : decayed;
  return rewrite(program, [&](Rewriter& builder, const Operation& layer) -> Replacement {
    if (layer.weights.empty() || layer.kind == OpKind::attention ||
        !all_within(layer.weights, bound))
      return {};
    return builder.constant(
        layer.rows, layer.bias.empty() ? Numbers(std::vector<float>(layer.channels)) : layer.bias);
  });
}

}  // namespace pointmill
