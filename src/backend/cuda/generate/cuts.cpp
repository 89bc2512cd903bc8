#include "backend/cuda/generate/cuts.h"

#include <algorithm>
#include <set>

#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

// Storing and loading a channel takes about as long as this many multiply-adds.
constexpr int recompute_limit = 512;

bool is_elementwise(const Operation& operation) {
  return operation.kind == OpKind::affine || operation.kind == OpKind::unary ||
         operation.kind == OpKind::binary;
}

// Which values satisfy `seed`, or come from one that does by elementwise steps that `passes`.
template <typename Seed, typename Passes>
std::vector<bool> spread(const Program& program, Seed seed, Passes passes) {
  std::vector<bool> marked(program.size());
  for (ValueId value = 0; value < program.size(); ++value) {
    const Operation& operation = program[value];
    const bool inherits =
        is_elementwise(operation) && std::ranges::any_of(operation.operands, [&](ValueId operand) {
          return marked[operand] && passes(program[operand]);
        });
    marked[value] = seed(operation) || inherits;
  }
  return marked;
}

// The costly wide values that more than one loop would have to compute.
std::vector<bool> shared_by_loops(const Program& program, const std::vector<bool>& costly) {
  std::vector<std::set<ValueId>> loops(program.size());
  for (const Output& output : program.outputs) loops[output.value].insert(output.value);
  std::vector<bool> shared(program.size());
  for (ValueId value = program.size() - 1; value >= 0; --value) {
    shared[value] = costly[value] && loops[value].size() > 1;
    if (shared[value] || !is_elementwise(program[value])) loops[value] = {value};
    for (const ValueId operand : program[value].operands) {
      if (costly[operand]) loops[operand].insert(loops[value].begin(), loops[value].end());
    }
  }
  return shared;
}

// The linears on voxels that are tiled GEMMs, and the elementwise steps that only they feed.
std::vector<bool> find_tiled(const Program& program, const std::vector<int>& uses, int held) {
  std::vector<bool> tiled(program.size());
  for (ValueId value = 0; value < program.size(); ++value) {
    const Operation& operation = program[value];
    if (!program.is_voxels(operation.rows) || operation.channels <= held) continue;
    const auto is_wide = [&](ValueId operand) { return program[operand].channels > held; };
    const auto feeds = [&](ValueId operand) { return tiled[operand] && uses[operand] == 1; };
    tiled[value] = std::ranges::all_of(operation.operands, is_wide) &&
                   (operation.kind == OpKind::linear ||
                    (is_elementwise(operation) && std::ranges::any_of(operation.operands, feeds)));
  }
  return tiled;
}

}  // namespace

bool is_cloud_linear(const Operation& operation) {
  return operation.kind == OpKind::linear && operation.rows == cloud_rows;
}

std::vector<Stage> cut_stages(const Program& program, int held) {
  const auto wide = [&](const Operation& operation) { return operation.channels > held; };
  const std::vector<bool> costly = spread(
      program,
      [&](const Operation& op) { return is_product(op) && op.rows != cloud_rows && wide(op); },
      wide);
  const std::vector<bool> shared = shared_by_loops(program, costly);
  const std::vector<bool> needs_whole_row = spread(
      program, [](const Operation& op) { return op.kind == OpKind::channel_reduce; },
      [](const Operation&) { return true; });

  const std::vector<int> uses = count_uses(program);
  const std::vector<bool> tiled = find_tiled(program, uses, held);

  StageRules rules{recompute_limit};
  rules.stands_alone = [&](ValueId value) { return is_cloud_linear(program[value]); };
  rules.must_load = [&](ValueId user, ValueId operand) {
    const Operation& operation = program[user];
    // Registers cannot be shuffled at will, and memory can.
    if (operation.kind == OpKind::select) return true;
    if (is_cloud_linear(program[operand])) return true;
    if (is_cloud_linear(operation)) return static_cast<bool>(needs_whole_row[operand]);
    if (program.is_voxels(program[operand].rows)) {
      if (taps_of(program, operand) > 1) return false;
      // A tiled GEMM and its epilogue are a stage of their own, which blocks can share by columns.
      if (is_product(operation)) return tiled[user] || tiled[operand];
      return tiled[user] ? !tiled[operand] || uses[operand] > 1 : tiled[operand];
    }
    // A wide product reads its operand once for every slice: it is a tiled GEMM.
    return shared[operand] || (costly[operand] && is_product(operation) && wide(operation));
  };
  return plan_stages(program, rules);
}

}  // namespace pointmill::cuda
