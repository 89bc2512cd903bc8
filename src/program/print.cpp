#include "program/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "program/analysis.h"

namespace pointmill {
namespace {

std::string verb(const Operation& operation) {
  switch (operation.kind) {
    case OpKind::input: return "input";
    case OpKind::constant: return "constant";
    case OpKind::count: return "count";
    case OpKind::linear: return "linear";
    case OpKind::affine: return "affine";
    case OpKind::unary: return std::string(name_of(operation.unary));
    case OpKind::binary: return std::string(name_of(operation.binary));
    case OpKind::select: return "select";
    case OpKind::channel_reduce: return fmt::format("channel {}", name_of(operation.reduction));
    case OpKind::softmax: return "softmax";
    case OpKind::log_softmax: return "log_softmax";
    case OpKind::normalize: return "normalize";
    case OpKind::reduce: return fmt::format("pool {}", name_of(operation.reduction));
    case OpKind::broadcast: return "broadcast";
    case OpKind::transform: return "transform";
    case OpKind::farthest: return "farthest";
    case OpKind::first_rows: return "first_rows";
    case OpKind::ball: return "ball";
    case OpKind::nearest: return "nearest";
    case OpKind::gather: return "gather";
    case OpKind::interpolate: return "interpolate";
    case OpKind::voxels: return "voxels";
    case OpKind::adjacent: return "adjacent";
    case OpKind::curve: return "curve";
    case OpKind::window: return "window";
    case OpKind::window_max: return "window_max";
    case OpKind::attention: return "attention";
    case OpKind::rounded: return "round to " + to_string(operation.format);
  }
  return {};
}

bool mixes_precisions(const Program& program) {
  std::set<Precision> found;
  for (const Operation& operation : program.operations) {
    if (is_product(operation)) found.insert(operation.precision);
  }
  return found.size() > 1;
}

}  // namespace

std::string print(const Program& program) {
  std::string text;
  for (ValueId value = 0; value < program.size(); ++value) {
    const Operation& operation = program[value];
    std::string call = verb(operation);
    for (const ValueId operand : operation.operands) call += fmt::format(" %{}", operand);
    const std::string type =
        fmt::format("[{}, {}]", program.row_sets[operation.rows].name, operation.channels);
    text += fmt::format("%{:<3} = {:<22} {:<16} {}\n", value, call, type, operation.name);
  }
  for (const Output& output : program.outputs) {
    text += fmt::format("output %{} {}\n", output.value, output.name);
  }
  return text;
}

StageReport describe(const Program& program, const Stage& stage) {
  StageReport report{program.row_sets[stage.rows].name};
  report.work = multiply_adds(program, stage.steps);
  const auto add = [&](const std::string& text) {
    report.summary += report.summary.empty() ? text : ", " + text;
  };
  for (const ValueId load : stage.loads) {
    if (program[load].rows == stage.rows && !is_search(program[load]))
      add(fmt::format("load {}", program[load].channels));
  }
  const bool mixed = mixes_precisions(program);
  for (const ValueId step : stage.steps) {
    const Operation& operation = program[step];
    const bool sets_width = is_product(operation) || is_search(operation) || is_lookup(operation) ||
                            operation.kind == OpKind::select;
    add(sets_width ? fmt::format("{} {}", verb(operation), operation.channels) : verb(operation));
    if (mixed && is_product(operation)) report.summary += " " + to_string(operation.precision);
    if (operation.kind != OpKind::reduce && std::ranges::binary_search(stage.stores, step)) {
      add("store");
    }
    if (std::ranges::find(report.nodes, operation.name) == report.nodes.end()) {
      report.nodes.push_back(operation.name);
    }
  }
  return report;
}

}  // namespace pointmill
