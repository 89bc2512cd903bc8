#include "study/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "study/text.h"

namespace pointmill::studies {
namespace {

const Row* fastest(const Findings& findings, std::size_t workload, bool has_8_bits) {
  const Row* best = nullptr;
  for (const Row& row : findings.rows) {
    if (row.microseconds.empty() || !row.within_budget || row.has_8_bits != has_8_bits) continue;
    if (best == nullptr || row.microseconds[workload] < best->microseconds[workload]) best = &row;
  }
  return best;
}

const Row* measured_row(const Findings& findings, const std::string& id) {
  const auto row = std::ranges::find(findings.rows, id, &Row::id);
  return row != findings.rows.end() && row->omitted.empty() ? &*row : nullptr;
}

std::string harm_of(const Findings& findings, const Comparison& found) {
  if (found.non_finite > 0) return "overflows";
  return fmt::format(
      fmt::runtime(findings.counts_labels() ? "changes {}% of the labels" : "has an error of {}%"),
      figure(findings.harm(found)));
}

std::string cost_of(const Findings& findings, const Row& row) {
  if (row.breakdown) {
    return fmt::format("breaks down in {}, first at layer '{}'",
                       counted(row.breakdown->clouds, "cloud"), row.breakdown->layer);
  }
  std::string cost = harm_of(findings, row.comparison);
  if (const auto& drop = row.comparison.accuracy_drop; drop && drop->value != 0) {
    cost += fmt::format(" and {} {:.2f} points of accuracy", drop->value < 0 ? "gains" : "loses",
                        std::abs(drop->value));
  }
  return cost;
}

void compare_speeds(const Findings& findings, Conclusion& conclusion) {
  const std::size_t count = findings.workloads.size();
  std::vector<double> gains(count);
  for (std::size_t i = 0; i < count; ++i) {
    gains[i] =
        fastest(findings, i, false)->microseconds[i] / fastest(findings, i, true)->microseconds[i];
  }
  const auto paying =
      std::ranges::count_if(gains, [](double gain) { return gain >= paying_speed_up; });
  conclusion.pays = paying > 0;
  conclusion.headline =
      paying == 0 ? "8 bits do not pay here: they gain too little speed."
      : paying == std::ssize(gains)
          ? "8 bits pay here."
          : fmt::format("8 bits pay here, on {} of the {} workloads.", paying, count);
  for (std::size_t i = count; i-- > 0;) {
    conclusion.reasons.push_back(
        fmt::format("On {}, the fastest 8-bit row within the budget ({}) is {:.2f} times as fast "
                    "as the fastest wider one ({}).",
                    describe(findings.workloads[i]), fastest(findings, i, true)->title, gains[i],
                    fastest(findings, i, false)->title));
  }
}

// On the largest workload, over the fastest wider row. 0 if either has no time.
double speed_up_of(const Findings& findings, const Row& row) {
  const Row* wide = fastest(findings, findings.workloads.size() - 1, false);
  if (wide == nullptr || row.microseconds.empty()) return 0;
  return wide->microseconds.back() / row.microseconds.back();
}

bool may_meet(Comparison found, const Budget& budget) {
  if (found.agreement) found.agreement->margin *= -1;
  if (found.accuracy_drop) found.accuracy_drop->margin *= -1;
  found.error.margin *= -1;
  return meets(found, budget, Margins::counted);
}

std::string on_searched(const Findings& findings, const Row& row) {
  std::string text =
      fmt::format("The searched plan{} {}, which {} the budget of {}.",
                  row.has_8_bits ? "" : " has no 8-bit layer. It", cost_of(findings, row),
                  row.within_budget ? "meets" : "misses", describe(findings.budget));
  const double gain = speed_up_of(findings, row);
  if (row.within_budget || gain == 0) return text;
  return text + fmt::format(" On {}, it is {:.2f} times as fast as the fastest wider row.",
                            describe(findings.workloads.back()), gain);
}

std::string why_no_contest(const Findings& findings) {
  if (fastest(findings, 0, false) == nullptr) {
    return "There is no verdict: no row of 16 bits or more has both finite results and a time.";
  }
  const auto is_close = [&](const Row& row) {
    return row.has_8_bits && speed_up_of(findings, row) >= paying_speed_up &&
           may_meet(row.comparison, findings.budget);
  };
  if (std::ranges::any_of(findings.rows, is_close)) {
    return "8 bits may pay here: they are faster, but miss the budget by less than the test's "
           "margin of error.";
  }
  const auto is_undecided = [](const Row& row) {
    return row.has_8_bits && !row.simulated && (row.within_budget || !row.omitted.empty());
  };
  if (std::ranges::any_of(findings.rows, is_undecided)) {
    return "There is no verdict: an 8-bit row could not be measured, and no other meets the "
           "budget.";
  }
  return "8 bits do not pay here: no use of them that was tried is both faster on this device and "
         "within the budget.";
}

std::string on_published(const Findings& findings, const Row& row) {
  std::string text = fmt::format("The published recipe, FP8 on every layer, {}{}.",
                                 cost_of(findings, row), row.simulated ? " in simulation" : "");
  const auto harm = [&](const Layer& layer) {
    const std::optional<Comparison>& alone = layer.alone.front();
    return std::pair(alone && alone->non_finite > 0, alone ? findings.harm(*alone) : 0);
  };
  const auto worst = std::ranges::max_element(findings.layers, {}, harm);
  if (worst == findings.layers.end() || harm(*worst) == std::pair(false, 0.0)) return text;
  return text + fmt::format(" On {}, its most sensitive layer is '{}', which alone {}.",
                            counted(findings.sensitivity.clouds, "cloud"), worst->node,
                            harm_of(findings, *worst->alone.front()));
}

}  // namespace

Conclusion conclude(const Findings& findings) {
  Conclusion conclusion;
  if (fastest(findings, 0, true) != nullptr && fastest(findings, 0, false) != nullptr) {
    compare_speeds(findings, conclusion);
  } else {
    conclusion.headline = why_no_contest(findings);
  }
  if (const Row* row = measured_row(findings, "searched")) {
    conclusion.reasons.push_back(on_searched(findings, *row));
  }
  if (const Row* row = measured_row(findings, "published")) {
    conclusion.reasons.push_back(on_published(findings, *row));
  }
  if (!findings.doubt.empty()) conclusion.reasons.push_back(findings.doubt);
  return conclusion;
}

}  // namespace pointmill::studies
