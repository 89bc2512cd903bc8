#include "study/conduct.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/cuda/cuda.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "engine/build.h"
#include "precision/search.h"
#include "program/passes/passes.h"
#include "study/layers.h"
#include "study/meter.h"
#include "study/timing.h"

namespace pointmill::studies {
namespace {

constexpr std::array<std::int64_t, 2> cloud_sizes{1024, 4096};
constexpr int methods = static_cast<int>(CalibrationMethod::entropy) + 1;
// A run for each layer and format costs more than all the rows together on as many points.
constexpr std::int64_t sensitivity_divisor = 8;

Progress between(const StudyOptions& options, double start, double end) {
  return [=, &options](double done) {
    if (options.progress) options.progress(std::lerp(start, end, done));
  };
}

SearchOptions search_options(const StudyOptions& options) {
  return {options.engine, options.budget, false, cloud_sizes.back(), options.clouds};
}

void calibrate(Subject& subject, const Samples& samples, const StudyOptions& options) {
  const int threads = resolve_threads(options.engine.threads);
  const Statistics as_written = gather_statistics(subject.unrewritten, samples, threads,
                                                  between(options, 0, 0.04), Detail::largest);
  const Statistics statistics =
      gather_statistics(subject.rewritten, samples, threads, between(options, 0.04, 0.07));
  for (const InputStatistics& input : as_written) {
    subject.dead_inputs.push_back(
        static_cast<int>(std::ranges::count(input.histograms, 0.0F, &Histogram::largest)));
  }
  subject.calibrated.resize(methods);
  ThreadPool(threads).for_each(methods + 1, [&](std::int64_t index, int /*thread*/) {
    if (index == methods) {
      subject.published = calibrated_plan(subject.unrewritten, as_written, {.equalize = false});
    } else {
      subject.calibrated[index] = calibrated_plan(
          subject.rewritten, statistics, {static_cast<CalibrationMethod>(index), Precision::fp8});
    }
  });
}

void precompile(const std::vector<Trial>& trials, Device device) {
  if (device.kind != DeviceKind::cuda) return;
  std::vector<Program> programs;
  for (const Trial& trial : trials) {
    if (trial.row.omitted.empty() && !trial.row.simulated) programs.push_back(trial.program);
  }
  try {
    cuda::precompile(programs, device.index);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The row that is at fault meets the error again, and reports it.
  }
}

SampleCount count_of(const Samples& samples, const CalibrationData& data = {}) {
  return {{data.files.begin(), data.files.end()}, samples.clouds(), samples.points()};
}

}  // namespace

void check_options(const StudyOptions& options) {
  if (options.engine.precision != Precision::automatic) {
    fail("a study tries every precision; leave the precision at auto");
  }
  if (options.calibration_points < 1 || options.test_points < 1 || options.clouds < 1) {
    fail("a study needs at least 1 point to calibrate on, 1 to test on, and 1 cloud to time");
  }
  if (!(options.seconds > 0)) {
    fail("cannot measure for {} seconds; give a positive time", options.seconds);
  }
  check_search(search_options(options));
}

Program unrewritten(const Program& imported) {
  constexpr std::array kept{"drop_unused", "fold_constants", "merge_selects", "fold_norms"};
  std::vector<std::string> skipped;
  for (const Pass& pass : all_passes()) {
    if (std::ranges::count(kept, pass.name) == 0) skipped.emplace_back(pass.name);
  }
  return optimize(imported, skipped).program;
}

Findings conduct(Subject subject, const SampleSets& sets, const StudyOptions& options) {
  if (options.budget.max_accuracy_drop && !subject.test.has_truth()) {
    fail("a limit on accuracy needs test scans with a 'label' field; use --min-agreement");
  }
  calibrate(subject, sets.calibration, options);
  SearchOptions search = search_options(options);
  search.classes = subject.recipe.has_value();
  search.progress = between(options, 0.08, 0.4);
  Found found = search_plan(subject.rewritten, subject.calibrated.front(), sets.held_out, search);
  subject.searched = std::move(found.plan);
  // The row in INT8 takes this device's fastest kernels too.
  for (std::size_t layer = 0; layer < subject.searched.size(); ++layer) {
    subject.calibrated.front()[layer].pair_bound = subject.searched[layer].pair_bound;
  }

  const Samples probe =
      some_of(subject.test, std::max<std::int64_t>(options.test_points / sensitivity_divisor, 1));
  Findings findings{.device = to_string(options.engine.device),
                    .calibration = count_of(sets.calibration, options.calibration),
                    .held_out = count_of(sets.held_out),
                    .test = count_of(subject.test, options.test),
                    .sensitivity = count_of(probe),
                    .classes = found.report.fidelity.agreement.has_value(),
                    .budget = found.report.budget,
                    .layers = describe_layers(subject),
                    .notes = std::move(found.notes)};
  for (const std::int64_t points : cloud_sizes) findings.workloads.push_back({1, points});
  for (const std::int64_t points : cloud_sizes) {
    if (options.clouds > 1) findings.workloads.push_back({options.clouds, points});
  }

  const std::vector<Trial> trials = make_trials(subject);
  precompile(trials, options.engine.device);
  findings.hardware = compile_engine({trials.front().program}, options.engine).hardware();
  Meter meter(subject, findings);
  std::vector<std::optional<Engine>> engines;
  const Progress measured = between(options, 0.45, 0.7);
  for (const Trial& trial : trials) {
    engines.push_back(meter.measure(trial, findings.rows.emplace_back()));
    measured(static_cast<double>(engines.size()) / static_cast<double>(trials.size()));
  }
  time_rows(subject, engines, options.seconds, findings, between(options, 0.7, 0.9));
  measure_sensitivity(subject, probe, findings, between(options, 0.9, 1));
  return findings;
}

}  // namespace pointmill::studies
