#include "study/meter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/call.h"
#include "engine/file.h"
#include "pointmill/metrics.h"
#include "precision/judge.h"
#include "program/simulate.h"
#include "study/breakdown.h"

namespace pointmill::studies {
namespace {

/// The values of one cloud in one of a program's outputs.
std::span<float> part_of(Outputs& outputs, std::size_t output, const Program& program,
                         const Samples& samples, std::int64_t cloud) {
  const Operation& source = program[program.outputs[output].value];
  const bool per_point = source.rows == point_rows;
  return std::span(outputs[output])
      .subspan((per_point ? samples.first_point(cloud) : cloud) * source.channels,
               (per_point ? samples.size_of(cloud) : 1) * source.channels);
}

}  // namespace

std::optional<Engine> Meter::measure(const Trial& trial, Row& row) {
  row = trial.row;
  try {
    if (row.omitted.empty()) return run(trial, row);
  } catch (const Error& error) {
    if (fp32_.empty()) throw;
    row = trial.row;
    row.omitted = std::string("it could not run: ") + error.what();
  }
  return std::nullopt;
}

std::optional<Engine> Meter::run(const Trial& trial, Row& row) {
  const Program& program = trial.program;
  if (row.simulated) {
    if (trial.plannable) row.engine_bytes = std::ssize(write_engine_file({{program, true}}));
    judge(program, run_on_cpu(simulated(program), subject_.test, subject_.engine.threads), {}, row);
    return std::nullopt;
  }
  const Engine engine = compile_engine({program, true}, subject_.engine);
  SampleCall bound(program, subject_.test);
  const Faults faults = detail::ContextState(engine).runner->run(bound.call);
  judge(program, std::move(bound.outputs), faults, row);
  row.engine_bytes = std::ssize(engine_file_bytes(engine));
  return row.breakdown ? std::nullopt : std::optional(engine);
}

void Meter::judge(const Program& program, Outputs outputs, const Faults& faults, Row& row) {
  const Samples& test = subject_.test;
  std::vector<std::int64_t> ruined;
  std::int64_t non_finite = 0;
  for (std::int64_t cloud = 0; cloud < test.clouds(); ++cloud) {
    const std::int64_t before = non_finite;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::span<float> values = part_of(outputs, i, program, test, cloud);
      // Such results may be finite, but they are wrong.
      if (std::ranges::binary_search(faults.overflowed_clouds, cloud)) {
        std::ranges::fill(values, std::numeric_limits<float>::quiet_NaN());
      }
      non_finite += std::ranges::count_if(values, [](float x) { return !std::isfinite(x); });
    }
    if (non_finite > before) ruined.push_back(cloud);
  }
  if (fp32_.empty()) fp32_ = outputs;
  row.comparison = compare(program, test, outputs, fp32_, findings_.classes);
  row.comparison.non_finite = non_finite;
  row.within_budget = meets(row.comparison, findings_.budget, Margins::ignored);
  if (findings_.classes && test.has_truth()) score_labels(outputs.front(), row);
  if (ruined.empty()) return;

  const std::optional<Overflow>& overflow = faults.overflow;
  row.breakdown = find_breakdown(subject_, program, overflow ? overflow->cloud : ruined.front());
  // The device has the last word.
  if (overflow && (!row.breakdown || row.breakdown->layer != overflow->layer)) {
    row.breakdown = {overflow->layer,
                     "its input is too large for " + to_string(overflow->precision)};
  }
  if (!row.breakdown) row.breakdown = {"", "a simulation of the cloud stays finite"};
  row.breakdown->clouds = std::ssize(ruined);
}

void Meter::score_labels(const std::vector<float>& scores, Row& row) const {
  const std::vector<std::int32_t>& truth = subject_.test.truth;
  const std::size_t width = scores.size() / truth.size();
  std::vector<std::int32_t> labels(truth.size());
  double known = 0;
  double right = 0;
  for (std::size_t point = 0; point < truth.size(); ++point) {
    labels[point] = label_of(std::span(scores).subspan(point * width, width));
    known += truth[point] >= 0 ? 1 : 0;
    right += truth[point] >= 0 && truth[point] == labels[point] ? 1 : 0;
  }
  // An evaluation leaves out the points with no label, which would flatter a row that broke down.
  row.accuracy = 100 * right / known;
  if (row.comparison.non_finite > 0 || !subject_.recipe) return;
  Evaluation evaluation(*subject_.recipe);
  evaluation.add(truth, labels);
  row.miou = evaluation.metrics().miou;
}

}  // namespace pointmill::studies
