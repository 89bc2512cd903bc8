// Moves a bias and any rising function, such as ReLU, after a max or min. They then run once for
// each cloud, and the product feeds the pooling directly.

#include <algorithm>
#include <utility>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

bool rises(const Operation& operation) {
  if (operation.kind == OpKind::unary) return never_falls(operation.unary, operation.alpha);
  return operation.kind == OpKind::affine &&
         std::ranges::all_of(operation.weights, [](float scale) { return scale > 0; });
}

Replacement defer(Rewriter& builder, const Operation& pool) {
  ValueId pooled = pool.operands[0];
  std::vector<Operation> deferred;
  while (builder.used_once(pooled) && rises(builder[pooled])) {
    deferred.push_back(builder[pooled]);
    pooled = builder[pooled].operands[0];
  }
  if (auto linear = builder.absorbable(pooled, OpKind::linear); linear && !linear->bias.empty()) {
    Operation bias{OpKind::affine, linear->name, linear->rows, linear->channels};
    bias.weights = std::vector(linear->channels, 1.0F);
    bias.bias = std::exchange(linear->bias, {});
    deferred.push_back(std::move(bias));
    pooled = builder.append(std::move(*linear));
  }
  if (deferred.empty()) return {};
  ValueId value = builder.reduce(pool.reduction, pooled);
  std::reverse(deferred.begin(), deferred.end());
  for (Operation& operation : deferred) {
    operation.rows = pool.rows;
    operation.operands = {value};
    value = builder.append(std::move(operation));
  }
  if (!builder.program().is_ragged(builder[pooled].rows)) return value;
  // An empty cloud pools to 0, not to relu(bias).
  return builder.binary(Binary::keep, value, builder.count(builder[pooled].rows));
}

}  // namespace

Rewritten defer_past_max(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& operation) -> Replacement {
    const bool extreme =
        operation.reduction == Reduction::max || operation.reduction == Reduction::min;
    return operation.kind == OpKind::reduce && extreme ? defer(builder, operation) : std::nullopt;
  });
}

}  // namespace pointmill
