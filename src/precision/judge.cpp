#include "precision/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "engine/call.h"
#include "program/precision.h"
#include "program/simulate.h"

namespace pointmill {
namespace {

constexpr std::int64_t probe_points = 1 << 16;
// Above any real harm, and finite in a sum.
constexpr double ruinous = 1e30;

bool is_coarse(Precision precision) { return is_8_bit(precision) || precision == Precision::bf16; }

}  // namespace

Outputs run_on_cpu(const Program& program, const Samples& samples, int threads) {
  const detail::ContextState context(
      compile_engine({program}, {{DeviceKind::cpu}, Precision::fp32, threads}));
  SampleCall bound(program, samples);
  context.runner->run(bound.call);
  return std::move(bound.outputs);
}

Judge::Judge(Candidates& candidates, const Samples& held_out, const Budget& budget, bool classes,
             TrialRunner runner)
    : candidates_(candidates),
      held_out_(held_out),
      budget_(budget),
      classes_(classes),
      runner_(std::move(runner)),
      fp32_(run_on_cpu(candidates.program(), held_out, candidates.options().threads)),
      probe_(some_of(held_out, probe_points)),
      probe_fp32_(run_on_cpu(candidates.program(), probe_, candidates.options().threads)) {
  if (std::ranges::none_of(fp32_[0], [](float value) { return std::isfinite(value); })) {
    fail(
        "the model gives no finite result on the data even in fp32; check the data's scale and "
        "the weights");
  }
}

Trial Judge::run(const Choice& choice) {
  if (runner_) return runner_(candidates_.apply(choice), held_out_);
  const detail::ContextState context(candidates_.compile(choice));
  SampleCall bound(candidates_.program(), held_out_);
  std::optional<Overflow> overflow = context.runner->run(bound.call).overflow;
  return {std::move(bound.outputs), std::move(overflow)};
}

const Verdict& Judge::verdict(const Choice& choice) {
  if (const auto known = verdicts_.find(choice); known != verdicts_.end()) return known->second;
  const Program& program = candidates_.program();
  const bool is_fp32 = std::ranges::count(choice, Precision::fp32) == std::ssize(choice);
  if (is_fp32 && !runner_ && candidates_.options().device.kind == DeviceKind::cpu) {
    return verdicts_[choice] = {compare(program, held_out_, fp32_, fp32_, classes_), {}, true};
  }
  const Trial trial = run(choice);
  Verdict found{compare(program, held_out_, trial.outputs, fp32_, classes_), trial.overflow};
  // What a device would run without any data is not made to prove itself beyond doubt.
  const Margins margins =
      std::ranges::any_of(choice, is_coarse) ? Margins::counted : Margins::ignored;
  found.passes = is_fp32 || (!found.overflow && meets(found.comparison, budget_, margins));
  return verdicts_[choice] = std::move(found);
}

Comparison Judge::simulate(LayerChange change, int threads) const {
  const auto [layer, precision] = change;
  Choice choice(candidates_.plan().size(), Precision::fp32);
  choice[layer] = precision;
  const Outputs outputs = precision == Precision::fp32
                              ? probe_fp32_
                              : run_on_cpu(simulated(candidates_.apply(choice)), probe_, threads);
  return compare(candidates_.program(), probe_, outputs, probe_fp32_, classes_);
}

void Judge::try_alone(std::span<const LayerChange> changes,
                      const std::function<void(std::size_t)>& report) {
  std::vector<LayerChange> unknown(changes.begin(), changes.end());
  std::erase_if(unknown,
                [&](const LayerChange& change) { return sensitivities_.contains(change); });
  // Making a program takes one thread, and with many a good part of the time.
  const int threads = resolve_threads(candidates_.options().threads);
  const auto lanes = static_cast<std::size_t>(std::clamp(threads / 4, 1, 4));
  for (std::size_t first = 0; first < unknown.size(); first += lanes) {
    if (report) report(first);
    std::vector<Comparison> found(std::min(lanes, unknown.size() - first));
    const auto count = static_cast<int>(found.size());
    ThreadPool(count).for_each(count, [&](std::int64_t index, int /*thread*/) {
      found[index] = simulate(unknown[first + index], threads / count);
    });
    for (int index = 0; index < count; ++index)
      sensitivities_[unknown[first + index]] = found[index];
  }
}

const Comparison& Judge::alone(std::size_t layer, Precision precision) {
  const LayerChange change{layer, precision};
  try_alone({&change, 1});
  return sensitivities_.at(change);
}

double Judge::harm(std::size_t layer, Precision precision) {
  const Comparison& found = alone(layer, precision);
  const bool counts_labels = budget_.min_agreement || budget_.max_accuracy_drop;
  const double squared_error = found.error.value * found.error.value;
  const double harm =
      (counts_labels ? found.divergence : 0) + (budget_.max_error ? squared_error : 0);
  return found.non_finite == 0 && harm < ruinous ? harm : ruinous;
}

std::string Judge::describe(const Comparison& comparison, Margins margins) const {
  if (comparison.non_finite > 0) return "an overflow";
  std::vector<std::string> parts;
  const auto add = [&](std::string text, const Estimate& estimate) {
    if (margins == Margins::counted) text += fmt::format(" (margin {:.2g})", estimate.margin);
    parts.push_back(std::move(text));
  };
  if (const auto& found = comparison.agreement; found && budget_.min_agreement) {
    add(fmt::format("{:.2f}% agreement", found->value), *found);
  }
  if (const auto& found = comparison.accuracy_drop; found && budget_.max_accuracy_drop) {
    add(fmt::format("an accuracy drop of {:.2f}", found->value), *found);
  }
  if (budget_.max_error) {
    add(fmt::format("an error of {:.2g}", comparison.error.value), comparison.error);
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace pointmill
