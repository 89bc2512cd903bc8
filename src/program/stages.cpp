#include "program/stages.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "program/analysis.h"

namespace pointmill {
namespace {

constexpr int nowhere = -1;

class Planner {
 public:
  Planner(const Program& program, const StageRules& rules)
      : program_(program),
        rules_(rules),
        in_memory_(program.size()),
        computed_in_(program.size(), nowhere) {
    for (const ValueId input : program.inputs) in_memory_[input] = true;
  }

  std::vector<Stage> plan() {
    for (const auto& [key, roots] : group_roots()) add_stage(std::get<1>(key), roots);
    // Grids need only each other, and they tell how many rows the other stages have. Taps and
    // curves follow, so that a back end can make many at once.
    std::ranges::stable_sort(stages_, {}, [&](const Stage& stage) {
      const OpKind kind = program_[stage.stores[0]].kind;
      return kind >= OpKind::voxels && kind <= OpKind::curve ? kind : OpKind::window;
    });
    return std::move(stages_);
  }

 private:
  // The phase, the rows, and the value if it stands alone.
  using StageKey = std::tuple<int, RowSetId, ValueId>;

  RowSetId stage_rows(ValueId value) const {
    const Operation& operation = program_[value];
    return operation.kind == OpKind::reduce ? program_[operation.operands[0]].rows : operation.rows;
  }

  bool stands_alone(ValueId value) const {
    return is_search(program_[value]) || program_[value].kind == OpKind::attention ||
           rules_.stands_alone(value);
  }

  bool crosses_memory(ValueId user, ValueId operand) const {
    const OpKind kind = program_[operand].kind;
    return kind == OpKind::input || kind == OpKind::reduce || kind == OpKind::attention ||
           is_search(program_[user]) || is_lookup(program_[user]) ||
           program_[operand].rows != stage_rows(user) || rules_.must_load(user, operand);
  }

  // A root is a value that has to be stored. Each is computed as early as its loads allow.
  std::map<StageKey, std::vector<ValueId>> group_roots() const {
    std::vector<int> phase(program_.size());
    std::set<ValueId> roots;
    for (ValueId value = 0; value < program_.size(); ++value) {
      if (program_[value].kind == OpKind::input) phase[value] = -1;
      if (program_[value].kind == OpKind::reduce || program_[value].kind == OpKind::voxels)
        roots.insert(value);
      for (const ValueId operand : program_[value].operands) {
        const bool loaded = crosses_memory(value, operand);
        phase[value] = std::max(phase[value], phase[operand] + (loaded ? 1 : 0));
        if (loaded && !in_memory_[operand]) roots.insert(operand);
      }
    }
    for (const Output& output : program_.outputs) roots.insert(output.value);
    std::map<StageKey, std::vector<ValueId>> groups;
    for (const ValueId root : roots) {
      const ValueId alone = stands_alone(root) ? root : nowhere;
      groups[{phase[root], stage_rows(root), alone}].push_back(root);
    }
    return groups;
  }

  bool cheap_to_recompute(ValueId value) const {
    std::int64_t work = 0;
    for (std::set<ValueId> pending{value}; !pending.empty();) {
      const ValueId next = pending.extract(std::prev(pending.end())).value();
      if (in_memory_[next]) continue;
      work += multiply_adds(program_, program_[next]);
      pending.insert(program_[next].operands.begin(), program_[next].operands.end());
    }
    return work <= std::int64_t{rules_.recompute_limit} * program_[value].channels;
  }

  void add_stage(RowSetId rows, const std::vector<ValueId>& roots) {
    Stage stage{rows, {}, {}, roots};
    // Going from the last value to the first meets each one after all its users.
    for (std::set<ValueId> pending(roots.begin(), roots.end()); !pending.empty();) {
      const ValueId value = pending.extract(std::prev(pending.end())).value();
      if (!in_memory_[value] && computed_in_[value] != nowhere &&
          !std::ranges::binary_search(roots, value) && !cheap_to_recompute(value)) {
        std::vector<ValueId>& stores = stages_[computed_in_[value]].stores;
        stores.insert(std::ranges::lower_bound(stores, value), value);
        in_memory_[value] = true;
      }
      (in_memory_[value] ? stage.loads : stage.steps).push_back(value);
      if (in_memory_[value]) continue;
      pending.insert(program_[value].operands.begin(), program_[value].operands.end());
    }
    std::ranges::reverse(stage.loads);
    std::ranges::reverse(stage.steps);
    if (!stands_alone(roots[0])) {
      for (const ValueId step : stage.steps) computed_in_[step] = static_cast<int>(stages_.size());
    }
    for (const ValueId root : roots) in_memory_[root] = true;
    stages_.push_back(std::move(stage));
  }

  const Program& program_;
  const StageRules& rules_;
  std::vector<bool> in_memory_;
  std::vector<int> computed_in_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> plan_stages(const Program& program, const StageRules& rules) {
  return Planner(program, rules).plan();
}

}  // namespace pointmill
