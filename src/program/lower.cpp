#include "program/lower.h"

#include <limits>
#include <map>
#include <set>

#include "program/analysis.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

Numbers negated(const Numbers& numbers) {
  std::vector<float> values = numbers.copy();
  for (float& value : values) value = -value;
  return values;
}

// Negates a linear's weights where it can, so that the product still feeds the pooling directly.
ValueId negate(Rewriter& builder, ValueId x) {
  auto linear = builder.absorbable(x, OpKind::linear);
  if (!linear) return builder.affine(x, -1, 0);
  linear->weights = negated(linear->weights);
  linear->bias = negated(linear->bias);
  return builder.append(std::move(*linear));
}

ValueId channel_mean(Rewriter& builder, ValueId x) {
  const float share = 1 / static_cast<float>(builder[x].channels);
  return builder.affine(builder.channel_reduce(Reduction::sum, x), share, 0);
}

ValueId lower_softmax(Rewriter& builder, ValueId x, bool logarithm) {
  const ValueId shifted =
      builder.binary(Binary::subtract, x, builder.channel_reduce(Reduction::max, x));
  const ValueId weights = builder.unary(Unary::exp, shifted);
  const ValueId total = builder.channel_reduce(Reduction::sum, weights);
  if (!logarithm) return builder.binary(Binary::divide, weights, total);
  return builder.binary(Binary::subtract, shifted, builder.unary(Unary::log, total));
}

ValueId lower_normalize(Rewriter& builder, ValueId x, float epsilon) {
  const ValueId centred = builder.binary(Binary::subtract, x, channel_mean(builder, x));
  const ValueId variance =
      channel_mean(builder, builder.binary(Binary::multiply, centred, centred));
  const ValueId deviation = builder.unary(Unary::sqrt, builder.affine(variance, 1, epsilon));
  const ValueId one = builder.constant(builder[x].rows, std::vector{1.0F});
  return builder.binary(Binary::multiply, centred, builder.binary(Binary::divide, one, deviation));
}

Replacement lower_reduction(Rewriter& builder, const Operation& operation) {
  const ValueId x = operation.operands[0];
  const bool over_rows = operation.kind == OpKind::reduce;
  if (operation.reduction == Reduction::min) {
    const ValueId opposite = negate(builder, x);
    return builder.affine(over_rows ? builder.reduce(Reduction::max, opposite)
                                    : builder.channel_reduce(Reduction::max, opposite),
                          -1, 0);
  }
  if (operation.reduction != Reduction::mean) return {};
  if (!over_rows) return channel_mean(builder, x);
  const ValueId sum = builder.reduce(Reduction::sum, x);
  const ValueId at_least_one = builder.unary(Unary::clip, builder.count(builder[x].rows), 1,
                                             std::numeric_limits<float>::max());
  return builder.binary(Binary::divide, sum, at_least_one);
}

// A back end may keep a pool in a form of its own, which its searches need not know.
Replacement copy_pools(Rewriter& builder, Operation operation, std::map<ValueId, ValueId>& copies) {
  bool changed = false;
  for (ValueId& operand : std::span(operation.operands).subspan(is_lookup(operation) ? 2 : 0)) {
    if (builder[operand].kind != OpKind::reduce) continue;
    if (!copies.contains(operand)) copies[operand] = builder.unary(Unary::identity, operand);
    operand = copies[operand];
    changed = true;
  }
  return changed ? builder.append(std::move(operation)) : Replacement();
}

Replacement lower_operation(Rewriter& builder, const Operation& operation) {
  switch (operation.kind) {
    case OpKind::softmax: return lower_softmax(builder, operation.operands[0], false);
    case OpKind::log_softmax: return lower_softmax(builder, operation.operands[0], true);
    case OpKind::normalize: return lower_normalize(builder, operation.operands[0], operation.alpha);
    case OpKind::reduce:
    case OpKind::channel_reduce: return lower_reduction(builder, operation);
    default: return {};
  }
}

}  // namespace

Program lower(const Program& program) {
  std::map<ValueId, ValueId> copies;
  Program lowered = rewrite(program, [&](Rewriter& builder, const Operation& operation) {
                      return is_search(operation) || is_lookup(operation)
                                 ? copy_pools(builder, operation, copies)
                                 : lower_operation(builder, operation);
                    }).program;
  std::set<ValueId> taken;
  for (Output& output : lowered.outputs) {
    const Operation& source = lowered[output.value];
    if (source.kind != OpKind::input && source.kind != OpKind::reduce &&
        source.kind != OpKind::attention && taken.insert(output.value).second) {
      continue;
    }
    Operation copy{OpKind::unary, source.name, source.rows, source.channels, {output.value}};
    output.value = lowered.size();
    lowered.operations.push_back(std::move(copy));
  }
  return lowered;
}

}  // namespace pointmill
