// Computes once for each cloud what would be the same for all of its points.

#include <algorithm>

#include "program/passes/passes.h"

namespace pointmill {

Rewritten hoist_broadcasts(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& operation) -> Replacement {
    const auto is_broadcast = [&](ValueId operand) {
      return builder[operand].kind == OpKind::broadcast && builder[operand].rows == operation.rows;
    };
    if (operation.operands.empty() || is_search(operation) ||
        !std::ranges::all_of(operation.operands, is_broadcast)) {
      return {};
    }
    Operation hoisted = operation;
    hoisted.rows = builder.program().parent(operation.rows);
    for (ValueId& operand : hoisted.operands) operand = builder[operand].operands[0];
    return builder.broadcast(builder.append(std::move(hoisted)), operation.rows);
  });
}

}  // namespace pointmill
