#include "program/rewrite.h"

#include <algorithm>
#include <utility>

namespace pointmill {

std::optional<Operation> Rewriter::absorbable(ValueId value, OpKind kind) const {
  if (program()[value].kind != kind || !used_once(value)) return std::nullopt;
  return program()[value];
}

ValueId Rewriter::pick(const std::vector<Pick>& picks) {
  if (is_whole_value(program(), picks)) return picks[0].value;
  std::vector<ValueId> parts;
  std::vector<int> starts{0};
  std::vector<int> indices;
  for (const Pick& pick : picks) {
    const auto part = std::ranges::find(parts, pick.value) - parts.begin();
    if (part == std::ssize(parts)) {
      parts.push_back(pick.value);
      starts.push_back(starts.back() + program()[pick.value].channels);
    }
    indices.push_back(starts[part] + pick.channel);
  }
  return select(std::move(parts), std::move(indices));
}

Numbers to_numbers(const std::vector<double>& values) {
  return std::vector<float>(values.begin(), values.end());
}

Program keep_needed(const Program& program, const std::vector<ValueId>& roots) {
  std::vector<bool> needed(program.size());
  for (const ValueId root : roots) needed[root] = true;
  for (const ValueId input : program.inputs) needed[input] = true;
  for (const Output& output : program.outputs) needed[output.value] = true;
  for (ValueId value = program.size() - 1; value >= 0; --value) {
    // A grid makes its rows, which a constant may be on without naming it.
    if (program[value].kind == OpKind::voxels) needed[value] = true;
    if (!needed[value]) continue;
    for (const ValueId operand : program[value].operands) needed[operand] = true;
  }
  Builder builder(program.row_sets);
  std::vector<ValueId> moved(program.size());
  for (ValueId value = 0; value < program.size(); ++value) {
    if (!needed[value]) continue;
    Operation operation = program[value];
    for (ValueId& operand : operation.operands) operand = moved[operand];
    moved[value] = builder.append(std::move(operation));
  }
  for (const Output& output : program.outputs) builder.output(output.name, moved[output.value]);
  return builder.finish();
}

Rewritten rewrite(const Program& program, const Rule& rule) {
  const std::vector<int> uses = count_uses(program);
  Rewriter builder(program.row_sets);
  std::vector<ValueId> moved(program.size());
  std::vector<ValueId> unused_before;
  std::vector<std::string> changed;
  for (ValueId value = 0; value < program.size(); ++value) {
    Operation operation = program[value];
    for (ValueId& operand : operation.operands) operand = moved[operand];
    builder.set_name(operation.name);
    const Replacement replacement = rule(builder, operation);
    if (replacement) changed.push_back(operation.name);
    moved[value] = replacement ? *replacement : builder.append(std::move(operation));
    builder.uses_.resize(builder.program().size());
    builder.uses_[moved[value]] += uses[value];
    if (uses[value] == 0) unused_before.push_back(moved[value]);
  }
  for (const Output& output : program.outputs) builder.output(output.name, moved[output.value]);
  return {keep_needed(builder.finish(), unused_before), std::move(changed)};
}

}  // namespace pointmill
