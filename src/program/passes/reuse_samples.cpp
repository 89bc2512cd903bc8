// The farthest points of a sample of farthest points are its first rows, so they need no search.

#include "program/passes/passes.h"

namespace pointmill {
namespace {

bool is_in_farthest_order(const Program& program, ValueId positions) {
  for (; program[positions].kind == OpKind::gather; positions = program[positions].operands[0]) {
    const Operation& indices = program[program[positions].operands[1]];
    if (indices.operands[0] != program[positions].operands[0]) return false;
    if (indices.kind != OpKind::first_rows) return indices.kind == OpKind::farthest;
  }
  return false;
}

}  // namespace

Rewritten reuse_samples(const Program& program) {
  return rewrite(program, [](Rewriter& builder, Operation search) -> Replacement {
    if (search.kind != OpKind::farthest) return {};
    const ValueId positions = search.operands[0];
    if (search.channels > builder.program().row_sets[builder[positions].rows].size ||
        !is_in_farthest_order(builder.program(), positions)) {
      return {};
    }
    search.kind = OpKind::first_rows;
    return builder.append(std::move(search));
  });
}

}  // namespace pointmill
