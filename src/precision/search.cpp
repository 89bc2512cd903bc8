#include "precision/search.h"

#include <algorithm>
#include <future>
#include <utility>

#include "backend/cpu/cpu.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "precision/narrow.h"
#include "precision/quantize_linear.h"
#include "program/precision.h"

namespace pointmill {
namespace {

// Enough points in a call to keep the device busy, and few enough to time many plans.
constexpr std::int64_t gpu_points = 1 << 20;
constexpr std::int64_t thread_points = 1 << 11;
constexpr std::int64_t most_default_clouds = 1 << 14;
constexpr std::int64_t most_workload_points = 1 << 25;
constexpr std::int64_t enough_clouds = 10;
// Once the time is about halved, layers that had too little of it to matter may have enough.
constexpr double gain_for_another_round = 0.45;
// Below this share of the multiply-adds, 8 bits cost accuracy and can gain next to nothing.
constexpr double least_work = 0.01;

void check_workload(std::int64_t points, std::int64_t clouds) {
  if (points >= 0 && clouds >= 0 &&
      std::max<std::int64_t>(points, 1) <=
          most_workload_points / std::max<std::int64_t>(clouds, 1)) {
    return;
  }
  fail("{} clouds of {} points cannot be timed; a workload has at most {} points", clouds, points,
       most_workload_points);
}

Samples make_workload(const Samples& held_out, const SearchOptions& options) {
  const std::int64_t points =
      options.points > 0 ? options.points : held_out.points() / held_out.clouds();
  const std::int64_t busy = options.engine.device.kind == DeviceKind::cuda
                                ? gpu_points
                                : thread_points * resolve_threads(options.engine.threads);
  const std::int64_t clouds =
      options.clouds > 0 ? options.clouds : std::min(divide_up(busy, points), most_default_clouds);
  check_workload(points, clouds);
  return workload_from(held_out, points, clouds);
}

bool judges_classes(const Program& program, const Samples& held_out, const SearchOptions& options) {
  const Budget& budget = options.budget;
  const Output& output = program.outputs.front();
  if (budget.max_accuracy_drop && !held_out.has_truth()) {
    fail("a limit on accuracy needs held-out scans with a 'label' field; use --min-agreement");
  }
  const bool asked = budget.min_agreement || budget.max_accuracy_drop;
  if (program[output.value].channels > 1) {
    return asked || options.classes || ends_in_softmax(program);
  }
  if (asked) fail("output '{}' has one channel, so it has no labels; use --max-error", output.name);
  return false;
}

std::vector<Precision> precisions_to_try(const EngineOptions& options) {
  if (is_8_bit(options.precision)) return {options.precision};
  if (options.precision != Precision::automatic) return {};
  // E5M2 is never faster than E4M3, and calibration leaves no use for its range.
  std::vector<Precision> precisions;
  const std::vector<Precision> present = precisions_of(options.device);
  for (const Precision precision : {Precision::bf16, Precision::int8, Precision::fp8}) {
    if (std::ranges::count(present, precision) > 0) precisions.push_back(precision);
  }
  return precisions;
}

void note_reaches(Plan& plan, const Program& program, const Samples& held_out, int threads) {
  const Statistics unseen = gather_statistics(program, held_out, threads, {}, Detail::largest);
  const std::vector<ValueId> products = products_of(program);
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    Calibration& calibration = plan[layer].calibration;
    if (calibration.range.empty()) continue;
    calibration.reach = reach_of(program[products[layer]], calibration, unseen[layer]);
  }
}

std::vector<std::string> notes_on(const Program& program, const Found& found, Precision asked) {
  const SearchReport& report = found.report;
  std::vector<std::string> notes;
  const std::string& output = program.outputs.front().name;
  if (!report.fidelity.agreement && program[program.outputs.front().value].channels > 1) {
    notes.push_back(fmt::format(
        "output '{}' is judged by its error; if it holds class scores, give --min-agreement",
        output));
  }
  if (!report.budget.max_error && program.outputs.size() > 1) {
    notes.push_back(
        fmt::format("only output '{}' is judged; --max-error limits the others too", output));
  }
  if (report.held_out_clouds < enough_clouds) {
    notes.push_back(fmt::format("only {} cloud{} held out, so the margins are rough",
                                report.held_out_clouds,
                                report.held_out_clouds == 1 ? " was" : "s were"));
  }
  if (asked != Precision::automatic &&
      std::ranges::count(found.plan, asked, &PlannedLayer::precision) == 0) {
    notes.push_back(fmt::format("no layer took {}; the table says why", to_string(asked)));
  }
  return notes;
}

Reasoned lowest_choice(const Plan& plan, Judge& judge, Precision asked, double points) {
  const auto work_of = [&](const PlannedLayer& layer) {
    return (layer.per_point ? points : 1) * layer.inputs * layer.outputs;
  };
  double total = 0;
  for (const PlannedLayer& layer : plan) total += work_of(layer);
  // A few clouds say too little about accuracy.
  Budget budget = judge.budget();
  budget.max_accuracy_drop.reset();
  Reasoned lowest;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    Precision& precision = lowest.choice.emplace_back(plan[layer].precision);
    std::string& reason = lowest.reasons.emplace_back(plan[layer].reason);
    if (precision != Precision::automatic) continue;
    precision = asked == Precision::automatic || is_8_bit(asked) ? Precision::fp16 : asked;
    reason = "within the budget";
    if (!is_8_bit(asked)) continue;
    if (!plan[layer].is_linear) {
      reason = "no lower format applies";
    } else if (work_of(plan[layer]) < least_work * total) {
      reason = "too little of the work";
    } else if (const Comparison& alone = judge.alone(layer, asked);
               !meets(alone, budget, Margins::ignored)) {
      reason = fmt::format("sensitive: {} alone gives {}", to_string(asked),
                           judge.describe(alone, Margins::ignored));
    } else {
      precision = asked;
    }
  }
  return lowest;
}

/// With what the judge knows.
Found judged(Plan plan, const Reasoned& best, Judge& judge, const Samples& held_out) {
  std::vector<LayerChange> changes;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    changes.push_back({layer, best.choice[layer]});
    plan[layer].precision = best.choice[layer];
    plan[layer].reason = best.reasons[layer];
  }
  judge.try_alone(changes);
  Found found{plan, report_layers(plan)};
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    found.layers[layer].alone = judge.alone(layer, best.choice[layer]);
  }
  found.report = {.budget = judge.budget(),
                  .fidelity = judge.verdict(best.choice).comparison,
                  .held_out_clouds = held_out.clouds()};
  return found;
}

}  // namespace

void check_search(const SearchOptions& options) {
  resolve_budget(options.budget, false);
  check_workload(options.points, options.clouds);
  const auto [device, asked] = std::pair(options.engine.device, options.engine.precision);
  if (device.kind == DeviceKind::reference) {
    fail("the reference device has one precision, so there is nothing to search; use cpu or cuda");
  }
  const std::vector<Precision> present = precisions_of(device);  // Throws if there is no such GPU.
  if (asked == Precision::automatic) return;
  if (device.kind == DeviceKind::cpu) return cpu::require_precision(asked);
  if (std::ranges::count(present, asked) > 0) return;
  fail("this GPU has no kernels for {}; leave the precision at auto", to_string(asked));
}

std::vector<LayerReport> report_layers(const Plan& plan) {
  std::vector<LayerReport> layers;
  for (const PlannedLayer& layer : plan) {
    layers.push_back({layer.node, layer.per_point, layer.inputs, layer.outputs, layer.precision,
                      std::nullopt, std::nullopt, layer.reason});
  }
  return layers;
}

Found search_plan(const Program& program, Plan plan, const Samples& held_out,
                  const SearchOptions& options) {
  check_search(options);
  const bool classes = judges_classes(program, held_out, options);
  const Samples workload = make_workload(held_out, options);
  const Device device = options.engine.device;
  const Precision asked = options.engine.precision;
  const Precision plain = default_precision(device);
  const Progress progress = options.progress ? options.progress : [](double /*done*/) {};

  // What fails here fails again where the kernels are needed.
  const std::future<void> compiling =
      std::async(std::launch::async, [&] { compile_ahead({program}, device); });
  note_reaches(plan, program, held_out, options.engine.threads);
  if (device.kind == DeviceKind::cpu) {
    for (PlannedLayer& layer : plan) {
      if (layer.is_linear) layer.pair_bound = cpu::fastest_pair_bound().value_or(0);
    }
  }
  Candidates candidates(program, plan, options.engine);
  Judge judge(candidates, held_out, resolve_budget(options.budget, classes), classes);
  compiling.wait();
  progress(0.1);
  const bool starts_plain = asked == Precision::automatic || is_8_bit(asked);
  Reasoned best = widen_to_budget(candidates, judge, starts_plain ? plain : asked);
  Narrowing narrowing{precisions_to_try(options.engine),
                      options.whole_stages.value_or(device.kind == DeviceKind::cuda),
                      [&](double done) { progress(0.15 + 0.75 * done); }};
  for (double gain = 1; gain >= gain_for_another_round;) {
    Race race(candidates.compile(best.choice), program, workload, options.timer);
    best = narrow_within_budget(candidates, judge, race, std::move(best), narrowing);
    gain = race.against(candidates.compile(best.choice)).gain();
    narrowing.progress = [&](double /*done*/) { progress(0.9); };
  }

  Race race(candidates.compile(Choice(plan.size(), plain), true), program, workload, options.timer);
  const Engine engine = candidates.compile(best.choice, true);
  const Race::Times times = race.against(engine);
  Found found = judged(std::move(plan), best, judge, held_out);
  const Race::Breakdown breakdown = race.break_down(engine, found.plan);
  for (std::size_t layer = 0; layer < found.plan.size(); ++layer) {
    found.layers[layer].microseconds = breakdown.layers[layer].microseconds;
  }
  found.report.points = workload.size_of(0);
  found.report.clouds = workload.clouds();
  found.report.microseconds = times.other;
  found.report.plain_precision = plain;
  found.report.plain_microseconds = times.base;
  found.notes = notes_on(program, found, asked);
  progress(1);
  return found;
}

Found search_untimed(const Program& program, Plan plan, const Samples& held_out,
                     const SearchOptions& options, const TrialRunner& runner) {
  const bool classes = judges_classes(program, held_out, options);
  const Precision asked = options.engine.precision;
  const Progress progress = options.progress ? options.progress : [](double /*done*/) {};
  note_reaches(plan, program, held_out, options.engine.threads);
  Candidates candidates(program, plan, options.engine);
  double left = 0.8;  // The number of trials is not known ahead.
  Judge judge(candidates, held_out, resolve_budget(options.budget, classes), classes,
              [&](const Program& planned, const Samples& samples) {
                progress(1 - std::exchange(left, left / 2));
                return runner(planned, samples);
              });
  const double points =
      static_cast<double>(held_out.points()) / static_cast<double>(held_out.clouds());
  const Reasoned best =
      widen_to_budget(candidates, judge, lowest_choice(plan, judge, asked, points));
  Found found = judged(std::move(plan), best, judge, held_out);
  found.notes = notes_on(program, found, asked);
  progress(1);
  return found;
}

}  // namespace pointmill
