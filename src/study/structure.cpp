#include "study/structure.h"

#include <algorithm>

namespace pointmill::studies {

std::vector<Part> find_parts(const Program& program) {
  std::vector<bool> direct(program.size());
  std::vector<bool> feeds_matrix(program.size());
  std::vector<bool> feeds_pooling(program.size());
  direct[program.outputs.front().value] = true;
  for (ValueId value = program.size() - 1; value >= 0; --value) {
    const Operation& operation = program[value];
    for (std::size_t i = 0; i < operation.operands.size(); ++i) {
      const ValueId operand = operation.operands[i];
      const bool is_matrix = operation.kind == OpKind::transform && i == 1;
      if (is_matrix || feeds_matrix[value]) feeds_matrix[operand] = true;
      if (is_matrix || !direct[value]) continue;
      direct[operand] = true;
      if (operation.kind == OpKind::reduce || feeds_pooling[value]) feeds_pooling[operand] = true;
    }
  }
  std::vector parts(program.size(), Part::trunk);
  const auto in_head = [&](ValueId value) { return parts[value] == Part::head; };
  for (ValueId value = 0; value < program.size(); ++value) {
    const Operation& operation = program[value];
    if (!direct[value] && feeds_matrix[value]) parts[value] = Part::t_net;
    if (!direct[value] || feeds_pooling[value]) continue;
    if (operation.kind == OpKind::reduce || std::ranges::any_of(operation.operands, in_head)) {
      parts[value] = Part::head;
    }
  }
  return parts;
}

}  // namespace pointmill::studies
