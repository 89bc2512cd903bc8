#include "precision/race.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/laps.h"
#include "program/analysis.h"

namespace pointmill {
namespace {

constexpr double lap_microseconds = 8000;
constexpr int most_calls = 400;
constexpr int most_rounds = 6;
constexpr int most_doubtful_rounds = 30;

double sum_of(const std::vector<double>& times) { return std::reduce(times.begin(), times.end()); }

int calls_in(double microseconds, double each) {
  return static_cast<int>(std::clamp<double>(microseconds / each, 1, most_calls));
}

bool are_alike(const StagedProgram& one, const StagedProgram& other, std::size_t stage) {
  const auto same_step = [&](ValueId first, ValueId second) {
    const Operation& a = one.program[first];
    const Operation& b = other.program[second];
    return a.kind == b.kind && a.name == b.name && a.precision == b.precision;
  };
  return one.stages.size() == other.stages.size() &&
         std::ranges::equal(one.stages[stage].steps, other.stages[stage].steps, same_step);
}

const StagedProgram& stages_of(const detail::ContextState& context) {
  return *detail::Access::state(context.engine).executable->staged();
}

// A multiply-add takes time in proportion to its bits.
double effort_of(const Program& program, const Operation& step) {
  if (!is_product(step)) return 0;
  return static_cast<double>(multiply_adds(program, step)) * bits_of(step.precision);
}

// Lowering keeps names and shapes, but not places.
std::vector<std::size_t> layers_like(const Program& program, const Operation& step,
                                     const Plan& plan) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < plan.size() && is_product(step); ++i) {
    const PlannedLayer& layer = plan[i];
    if (layer.node == step.name && layer.per_point == (step.rows != cloud_rows) &&
        layer.is_linear == (step.kind == OpKind::linear) && layer.outputs == step.channels &&
        layer.inputs == program[input_of(program, step)].channels) {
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
  if (!timer_)
    return context.runner->time_stages(bound_.call, calls_in(lap_microseconds, estimate_));
  const StagedProgram& staged = stages_of(context);
  std::vector<double> times(staged.stages.size());
  std::ranges::transform(staged.stages, times.begin(),
                         [&](const Stage& stage) { return timer_(staged.program, stage); });
  return times;
}

// A GPU's kernels overlap, so only its whole calls can be compared.
bool Race::laps_have_stages() const {
  return timer_ || base_.engine.device().kind != DeviceKind::cuda;
}

std::vector<double> Race::lap(const detail::ContextState& context) const {
  if (laps_have_stages()) return stage_times(context);
  const int calls = calls_in(lap_microseconds, estimate_);
  const int samples = std::min(calls, 4);
  return {std::ranges::min(context.runner->time(bound_.call, samples, calls / samples))};
}

Race::Times Race::against(const Engine& other, double hoped_gain) {
  const detail::ContextState context(other);
  Laps base_laps;
  Laps other_laps;
  for (int round = 1;; ++round) {
    base_laps.add(lap(base_));
    other_laps.add(lap(context));
    std::vector<double> base = base_laps.best();
    std::vector<double> own = other_laps.best();
    // Between stages that are alike, any difference is noise.
    for (std::size_t stage = 0; laps_have_stages() && stage < base.size(); ++stage) {
      if (!are_alike(stages_of(base_), stages_of(context), stage)) continue;
      base[stage] = own[stage] = std::min(base[stage], own[stage]);
    }
    const Times times{sum_of(base), sum_of(own)};
    const bool disappoints = hoped_gain > 0 && times.gain() < hoped_gain;
    if (round >= (disappoints ? most_doubtful_rounds : most_rounds)) return times;
    if (base_laps.is_settled() && other_laps.is_settled()) return times;
  }
}

Race::Breakdown Race::break_down(const Engine& engine, const Plan& plan) {
  const detail::ContextState context(engine);
  const auto& [program, stages] = stages_of(context);
  // A GPU's stage times are differences, whose noise goes both ways.
  Laps laps;
  for (int round = 0; round < (laps_have_stages() ? most_rounds : 1); ++round) {
    laps.add(stage_times(context));
  }
  const std::vector<double>& times = laps.best();
  Breakdown found{std::vector<LayerTime>(plan.size()), sum_of(times)};
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    double whole = 0;
    for (const ValueId step : stages[stage].steps) whole += effort_of(program, program[step]);
    for (const ValueId step : stages[stage].steps) {
      const std::vector<std::size_t> layers = layers_like(program, program[step], plan);
      for (const std::size_t layer : layers) {
        LayerTime& time = found.layers[layer];
        if (time.stage < 0) time.stage = stage;
        time.microseconds += times[stage] * effort_of(program, program[step]) / whole /
                             static_cast<double>(layers.size());
      }
    }
  }
  return found;
}

}  // namespace pointmill
