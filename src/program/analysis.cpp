#include "program/analysis.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"

namespace pointmill {
namespace {

constexpr std::int64_t nominal_points = 4096;

}  // namespace

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.size());
  for (const Operation& operation : program.operations) {
    for (const ValueId operand : operation.operands) ++uses[operand];
  }
  for (const Output& output : program.outputs) ++uses[output.value];
  return uses;
}

bool is_product(const Operation& operation) {
  return operation.kind == OpKind::linear || operation.kind == OpKind::transform ||
         operation.kind == OpKind::attention;
}

bool is_max_pool(const Operation& operation) {
  return operation.kind == OpKind::reduce && operation.reduction == Reduction::max;
}

bool is_search(const Operation& operation) {
  return (operation.kind >= OpKind::farthest && operation.kind <= OpKind::nearest) ||
         (operation.kind >= OpKind::voxels && operation.kind <= OpKind::curve);
}

bool is_lookup(const Operation& operation) {
  return operation.kind == OpKind::gather || operation.kind == OpKind::interpolate ||
         operation.kind == OpKind::window || operation.kind == OpKind::window_max ||
         operation.kind == OpKind::attention;
}

bool has_searches(const Program& program) {
  return std::ranges::any_of(program.operations, is_search);
}

std::optional<ValueId> find_cells(const Program& program) {
  const auto first = std::ranges::find(program.operations, OpKind::voxels, &Operation::kind);
  if (first == program.operations.end()) return std::nullopt;
  return first->operands[0];
}

int taps_of(const Program& program, ValueId value) {
  return program[value].kind == OpKind::window ? program[program[value].operands[1]].channels : 1;
}

ValueId input_of(const Program& program, const Operation& product) {
  const ValueId x = product.operands[0];
  return taps_of(program, x) > 1 ? program[x].operands[0] : x;
}

int table_reach(const Operation& attention) {
  return static_cast<int>(attention.weights.size()) / 3 / attention.heads / 2;
}

std::int64_t nominal_rows(const Program& program, RowSetId rows) {
  const std::int64_t side = program.row_sets[rows].voxel;
  if (side > 0) return divide_up(nominal_points, side * side);
  return program.count_rows(rows, nominal_points, 1);
}

bool is_output(const Program& program, ValueId value) {
  return std::ranges::count(program.outputs, value, &Output::value) > 0;
}

std::int64_t multiply_adds(const Program& program, const Operation& operation) {
  if (!is_product(operation)) return 0;
  if (operation.kind == OpKind::attention)
    return 2 * std::int64_t{operation.channels} * operation.patch;
  return std::int64_t{operation.channels} * program[operation.operands[0]].channels;
}

MultiplyAdds multiply_adds(const Program& program, std::span<const ValueId> values) {
  MultiplyAdds total;
  for (const ValueId value : values) {
    const std::int64_t work = multiply_adds(program, program[value]);
    const RowSetId rows = program[value].rows;
    total.per_point += program.is_voxels(rows) ? work * nominal_rows(program, rows) / nominal_points
                                               : work * program.count_rows(rows, 1, 0);
    total.per_cloud += work * program.count_rows(rows, 0, 1);
  }
  return total;
}

MultiplyAdds multiply_adds(const Program& program) {
  std::vector<ValueId> all(program.size());
  std::iota(all.begin(), all.end(), 0);
  return multiply_adds(program, all);
}

bool ignores_duplicate_points(const Program& program) {
  if (has_searches(program)) return false;
  return std::ranges::none_of(
             program.operations,
             [&](const Operation& operation) {
               if (operation.kind == OpKind::reduce) {
                 return operation.reduction == Reduction::sum ||
                        operation.reduction == Reduction::mean;
               }
               // A count that only tells an empty cloud from the others is blind to duplicates.
               const bool masks =
                   operation.kind == OpKind::binary && operation.binary == Binary::keep;
               return std::any_of(
                   operation.operands.begin(), operation.operands.end() - (masks ? 1 : 0),
                   [&](ValueId operand) { return program[operand].kind == OpKind::count; });
             }) &&
         std::ranges::none_of(program.outputs, [&](const Output& output) {
           return program[output.value].kind == OpKind::count;
         });
}

std::vector<Pick> picks_of(const Program& program, const Operation& select) {
  std::vector<Pick> side_by_side;
  for (const ValueId part : select.operands) {
    for (int channel = 0; channel < program[part].channels; ++channel) {
      side_by_side.push_back({part, channel});
    }
  }
  std::vector<Pick> picks;
  picks.reserve(select.picks.size());
  for (const int pick : select.picks) picks.push_back(side_by_side[pick]);
  return picks;
}

std::vector<Pick> picks_of(const Program& program, ValueId value) {
  if (program[value].kind == OpKind::select) return picks_of(program, program[value]);
  std::vector<Pick> picks(program[value].channels);
  for (int channel = 0; channel < program[value].channels; ++channel) {
    picks[channel] = {value, channel};
  }
  return picks;
}

bool is_whole_value(const Program& program, const std::vector<Pick>& picks) {
  if (std::ssize(picks) != program[picks[0].value].channels) return false;
  int channel = 0;
  return std::ranges::all_of(picks, [&](const Pick& pick) {
    return pick == Pick{picks[0].value, channel++};
  });
}

}  // namespace pointmill
