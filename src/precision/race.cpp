#include "precision/race.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "program/analysis.h"

namespace pointmill {
namespace {

constexpr double lap_microseconds = 8000;
constexpr int most_calls = 400;
constexpr int least_rounds = 2;
constexpr int most_rounds = 6;

int calls_in(double microseconds, double each) {
  return static_cast<int>(std::clamp<double>(microseconds / each, 1, most_calls));
}

// Noise only ever adds time, so the best lap stands once a second one confirms it.
bool is_settled(std::vector<double>& laps) {
  std::ranges::sort(laps);
  return laps.size() >= least_rounds && laps[1] <= laps[0] * 1.005;
}

const StagedProgram& stages_of(const detail::ContextState& context) {
  return *detail::Access::state(context.engine).executable->staged();
}

// Lowering keeps names and shapes, but not places.
std::vector<std::size_t> layers_like(const Program& program, const Operation& step,
                                     const Plan& plan) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < plan.size() && is_product(step); ++i) {
    const PlannedLayer& layer = plan[i];
    if (layer.node == step.name && layer.per_point == (step.rows == point_rows) &&
        layer.is_linear == (step.kind == OpKind::linear) && layer.outputs == step.channels &&
        layer.inputs == program[step.operands[0]].channels) {
      found.push_back(i);
    }
  }
  return found;
}

}  // namespace

Race::Race(const Engine& base, const Program& program, const Samples& workload, StageTimer timer)
    : base_(base), bound_(program, workload), timer_(std::move(timer)) {
  if (!timer_) estimate_ = std::max(base_.runner->time(bound_.call, 2, 1).back(), 1.0);
}

std::vector<double> Race::stage_times(const detail::ContextState& context) const {
  if (!timer_) {
    return context.runner->time_stages(bound_.call, 2 + calls_in(lap_microseconds, estimate_));
  }
  const StagedProgram& staged = stages_of(context);
  std::vector<double> times(staged.stages.size());
  std::ranges::transform(staged.stages, times.begin(),
                         [&](const Stage& stage) { return timer_(staged.program, stage); });
  return times;
}

double Race::lap(const detail::ContextState& context) const {
  if (timer_) {
    const std::vector<double> times = stage_times(context);
    return std::reduce(times.begin(), times.end());
  }
  const int calls = calls_in(lap_microseconds, estimate_);
  const int samples = std::min(calls, 4);
  return std::ranges::min(context.runner->time(bound_.call, samples, calls / samples));
}

Race::Times Race::against(const Engine& other) {
  const detail::ContextState context(other);
  std::vector<double> base_laps;
  std::vector<double> other_laps;
  for (int round = 0; round < most_rounds; ++round) {
    base_laps.push_back(lap(base_));
    other_laps.push_back(lap(context));
    const bool base_settled = is_settled(base_laps);
    if (is_settled(other_laps) && base_settled) break;
  }
  return {base_laps.front(), other_laps.front()};
}

Race::Breakdown Race::break_down(const Engine& engine, const Plan& plan) {
  const detail::ContextState context(engine);
  const auto& [program, stages] = stages_of(context);
  const std::vector<double> times = stage_times(context);
  Breakdown found{std::vector<LayerTime>(plan.size()), std::reduce(times.begin(), times.end())};
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    const auto [per_point, per_cloud] = multiply_adds(program, stages[stage].steps);
    for (const ValueId step : stages[stage].steps) {
      const std::vector<std::size_t> layers = layers_like(program, program[step], plan);
      for (const std::size_t layer : layers) {
        LayerTime& time = found.layers[layer];
        if (time.stage < 0) time.stage = stage;
        time.microseconds += times[stage] *
                             static_cast<double>(multiply_adds(program, program[step])) /
                             static_cast<double>((per_point + per_cloud) * std::ssize(layers));
      }
    }
  }
  return found;
}

}  // namespace pointmill
