#include "program/passes/passes.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/fail.h"

namespace pointmill {
namespace {

// One pass often uncovers work for another. Real models settle in three rounds.
constexpr int max_rounds = 16;

constexpr auto passes = std::to_array<Pass>({
    {"drop_unused", drop_unused},
    {"drop_decayed_layers", drop_decayed_layers},
    {"fold_constants", fold_constants},
    {"merge_selects", merge_selects},
    {"fold_norms", fold_norms},
    {"fold_transforms", fold_transforms},
    {"reuse_samples", reuse_samples},
    {"hoist_gathers", hoist_gathers},
    {"split_linears", split_linears},
    {"hoist_broadcasts", hoist_broadcasts},
    {"merge_linears", merge_linears},
    {"defer_past_max", defer_past_max},
});

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

void record(PassReport& report, const Program& before, const Rewritten& after) {
  std::set<std::string> remaining;
  for (const Operation& operation : after.program.operations) remaining.insert(operation.name);
  for (const Operation& operation : before.operations) {
    if (!remaining.contains(operation.name)) add_once(report.removed, operation.name);
  }
  for (const std::string& name : after.changed) {
    if (remaining.contains(name)) add_once(report.rewritten, name);
  }
  const MultiplyAdds old_work = multiply_adds(before);
  const MultiplyAdds new_work = multiply_adds(after.program);
  report.saved.per_point += old_work.per_point - new_work.per_point;
  report.saved.per_cloud += old_work.per_cloud - new_work.per_cloud;
}

std::vector<PassReport> blank_reports(const std::vector<std::string>& skipped) {
  std::vector<PassReport> reports;
  std::string known;
  for (const Pass& pass : passes) {
    reports.push_back({std::string(pass.name)});
    known += fmt::format("{}, ", pass.name);
  }
  for (const std::string& name : skipped) {
    bool found = false;
    for (PassReport& report : reports) {
      if (name == "all" || name == report.name) found = report.skipped = true;
    }
    if (!found) fail("there is no pass '{}'; choose from {}or all", name, known);
  }
  return reports;
}

}  // namespace

std::span<const Pass> all_passes() { return passes; }

Optimized optimize(Program program, const std::vector<std::string>& skipped) {
  std::vector<PassReport> reports = blank_reports(skipped);
  bool progress = true;
  for (int round = 0; progress && round < max_rounds; ++round) {
    progress = false;
    for (std::size_t i = 0; i < passes.size(); ++i) {
      if (reports[i].skipped) continue;
      Rewritten after = passes[i].run(program);
      if (after.changed.empty() && after.program.size() == program.size()) continue;
      record(reports[i], program, after);
      program = std::move(after.program);
      progress = true;
    }
  }
  return {std::move(program), std::move(reports)};
}

}  // namespace pointmill
