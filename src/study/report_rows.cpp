// The main table and its charts.

#include <fmt/format.h>

#include <utility>

#include "study/report.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

using Cell = Table::Cell;
using Tone = Table::Tone;

Cell percent(std::optional<double> value) { return {value ? fmt::format("{:.2f}", *value) : "–"}; }

/// The columns after the times: those that make sense for this model and data.
std::vector<std::pair<std::string, Cell>> figures_of(const Findings& findings, const Row& row) {
  const Comparison& found = row.comparison;
  const double bytes = static_cast<double>(row.engine_bytes.value_or(0));
  std::vector<std::pair<std::string, Cell>> cells{
      {"Engine, KiB", {row.engine_bytes ? figure(bytes / 1024) : "–"}}};
  if (findings.rows.front().accuracy) {
    cells.emplace_back("Accuracy, %", percent(row.accuracy));
    cells.emplace_back("mIoU, %", percent(row.miou));
  }
  // Both leave out what is not finite, which would flatter the row.
  const auto unless_broken = [&](std::string text) {
    return Cell{row.breakdown ? "–" : std::move(text)};
  };
  if (found.agreement) {
    cells.emplace_back("Agreement, %", percent(found.agreement->value));
    cells.emplace_back(
        "KL",
        unless_broken(found.divergence < 1e-12 ? "0" : fmt::format("{:.1e}", found.divergence)));
  }
  if (!findings.classes || findings.budget.max_error) {
    cells.emplace_back("Error, %", unless_broken(figure(100 * found.error.value)));
  }
  cells.emplace_back("Non-finite", Cell{fmt::to_string(fmt::group_digits(found.non_finite)),
                                        found.non_finite > 0 ? Tone::bad : Tone::plain});
  cells.emplace_back("Budget", row.within_budget ? Cell{"meets"} : Cell{"misses", Tone::bad});
  return cells;
}

Table::Line line_of(const Findings& findings, const Row& row, int columns) {
  Table::Line line{{{row.title}}};
  if (!row.omitted.empty()) {
    line.cells.push_back({"left out: " + row.omitted, Tone::muted, columns - 1});
    return line;
  }
  for (const double time : row.microseconds) line.cells.push_back({figure(time)});
  if (row.microseconds.empty()) {
    std::string text = row.simulated ? "simulated" : "not timed: " + row.untimed;
    if (row.breakdown) text = row.simulated ? "simulated; broke down" : "broke down";
    line.cells.push_back({text, row.breakdown ? Tone::bad : Tone::muted,
                          static_cast<int>(findings.workloads.size())});
  }
  for (auto& [title, cell] : figures_of(findings, row)) line.cells.push_back(std::move(cell));
  return line;
}

Table table_of(const Findings& findings) {
  Table table{{{"Row", false}}};
  for (const auto& [clouds, points] : findings.workloads) {
    table.columns.push_back({fmt::format("{}×{}, µs", clouds, points)});
  }
  for (const auto& [title, cell] : figures_of(findings, findings.rows.front())) {
    table.columns.push_back({title});
  }
  const auto columns = static_cast<int>(table.columns.size());
  for (std::string group; const Row& row : findings.rows) {
    if (std::exchange(group, row.group) != row.group) {
      table.lines.push_back({{{group, Tone::plain, columns}}, true});
    }
    table.lines.push_back(line_of(findings, row, columns));
  }
  return table;
}

Chart speed_chart(const Findings& findings) {
  const Workload& workload = findings.workloads.back();
  Chart chart{
      fmt::format("Speed on {} (million points a second, higher is better)", describe(workload)),
      false,
      {"Meets the budget", "Misses it"}};
  for (const Row& row : findings.rows) {
    if (row.microseconds.empty()) continue;
    chart.lines.push_back({row.title, {std::nullopt, std::nullopt}});
    chart.lines.back().values[row.within_budget ? 0 : 1] =
        static_cast<double>(workload.clouds * workload.points) / row.microseconds.back();
  }
  return chart;
}

Chart rows_chart(const Findings& findings) {
  Chart chart = harm_chart(findings, "for each row");
  chart.series = {"Meets the budget", "Misses it"};
  for (const Row& row : std::span(findings.rows).subspan(1)) {
    if (!row.omitted.empty()) continue;
    Chart::Line line{row.title + (row.simulated ? " (sim.)" : ""), {std::nullopt, std::nullopt}};
    if (row.breakdown) {
      line.remark = "broke";
    } else {
      line.values[row.within_budget ? 0 : 1] = findings.harm(row.comparison);
    }
    chart.lines.push_back(std::move(line));
  }
  return chart;
}

}  // namespace

void add_results(const Findings& findings, std::vector<Block>& blocks) {
  blocks.emplace_back(std::in_place_type<Heading>, "Results");
  blocks.emplace_back(Paragraph{fmt::format(
      "Times are for one call, of clouds × points. The budget is {}.", describe(findings.budget))});
  blocks.emplace_back(table_of(findings));
  if (Chart chart = speed_chart(findings); !chart.lines.empty()) {
    blocks.emplace_back(std::move(chart));
  }
  blocks.emplace_back(rows_chart(findings));
}

}  // namespace pointmill::studies
