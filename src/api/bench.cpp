#include "pointmill/bench.h"

#include <algorithm>
#include <functional>
#include <random>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/statistics.h"
#include "engine/call.h"
#include "engine/fallback.h"
#include "program/builder.h"
#include "program/precision.h"
#include "program/print.h"

namespace pointmill {
namespace {

constexpr int min_calls = 3;
constexpr int max_calls = 20'000;

using Timer = std::function<std::vector<double>(int calls)>;

// The first call warms up, and the second tells how many fit in the time.
int calls_within(const Timer& time, double seconds) {
  if (!(seconds > 0)) fail("cannot measure for {} seconds; give a positive time", seconds);
  const double estimate = std::max(time(2).back(), 1.0);
  return static_cast<int>(std::clamp<double>(seconds * 1e6 / estimate, min_calls, max_calls));
}

Latency sample(const Timer& time, double seconds) {
  const std::vector<double> times = time(calls_within(time, seconds));
  return {median(times), percentile(times, 99), static_cast<int>(times.size())};
}

// A wide linear that ends in a max, fed as in a real network: it reads little, stores nothing,
// and half of its inputs are the zeros of a ReLU.
double measure_ceiling(const detail::EngineState& engine) {
  constexpr std::size_t inputs = 4;
  constexpr std::size_t depth = 128;
  constexpr std::size_t width = 1024;  // The weights stay in a core's own cache.
  const std::int64_t points = std::int64_t{1536} * engine.threads;
  std::minstd_rand random;
  const auto numbers = [&](std::size_t count) {
    std::vector<float> values(count);
    std::ranges::generate(values,
                          [&] { return std::generate_canonical<float, 24>(random) - 0.5F; });
    return values;
  };
  Builder builder;
  const ValueId input = builder.input("points", point_rows, inputs);
  const ValueId hidden = builder.unary(Unary::relu, builder.linear(input, numbers(inputs * depth)));
  Operation wide{OpKind::linear, "wide", point_rows, width, {hidden}, numbers(depth * width)};
  wide.precision = engine.precision;
  if (is_8_bit(wide.precision)) {
    std::vector<float> weights = wide.weights.copy();
    for (float& weight : weights) weight = round_to(format_of(wide.precision), weight * 100);
    wide.weights = std::move(weights);
    wide.scales = std::vector(width, 1.0F);
    wide.never_negative = true;
    wide.input_limit = 255;
  }
  builder.output("pooled", builder.reduce(Reduction::max, builder.append(std::move(wide))));
  detail::ContextState context(
      compile_engine({builder.finish()}, {.device = engine.device, .threads = engine.threads}));
  std::vector<float> values = numbers(points * inputs);
  // Small inputs would all round to 0 in 8 bits, and be skipped.
  for (float& value : values) value *= 200;
  Result result;
  const Call call = context.make_call({values, {&points, 1}}, result);
  const double microseconds = std::ranges::min(context.runner->time(call, 5, 1));
  return static_cast<double>(points * depth * (inputs + width)) / microseconds * 1e6;
}

}  // namespace

Timing measure(const Engine& engine, const BatchView& batch, double seconds) {
  detail::ContextState context(engine);
  Result result;
  const Call call = context.make_call(batch, result);
  // The time of wrong results would mislead.
  if (const auto overflow = context.runner->run(call).overflow) throw LocatedOverflow(*overflow);
  const auto on_device = [&](int calls) { return context.runner->time(call, calls, 1); };
  const auto host_to_host = [&](int calls) {
    std::vector<double> times(calls);
    for (double& time : times) {
      const Stopwatch stopwatch;
      context.runner->run(call);
      time = stopwatch.microseconds();
    }
    return times;
  };
  if (engine.device().kind != DeviceKind::cuda) {
    const Latency latency = sample(on_device, seconds);
    return {latency, latency};
  }
  // The tail needs an event after every call. The median is better without what those cost.
  constexpr int rounds = 9;
  Latency device = sample(on_device, seconds * 0.4);
  device.median_microseconds =
      median(context.runner->time(call, rounds, divide_up(device.calls, rounds)));
  return {device, sample(host_to_host, seconds * 0.2)};
}

Profile profile(const Engine& engine, const BatchView& batch, double seconds) {
  const detail::EngineState& state = detail::Access::state(engine);
  const StagedProgram* staged = state.executable->staged();
  if (staged == nullptr) return {};
  detail::ContextState context(engine);
  Result result;
  const Call call = context.make_call(batch, result);
  // On a GPU every stage is timed with those before it.
  const double repeats = state.device.kind == DeviceKind::cuda ? std::ssize(staged->stages) : 1;
  const int calls = calls_within([&](int count) { return context.runner->time(call, count, 1); },
                                 seconds / repeats);
  const std::vector<double> times = context.runner->time_stages(call, calls);

  const double rated = state.executable->rated_speed();
  Profile found{{}, rated > 0 ? rated : measure_ceiling(state)};
  for (std::size_t i = 0; i < times.size(); ++i) {
    StageTiming timing{describe(staged->program, staged->stages[i]), times[i]};
    const MultiplyAdds& each = timing.stage.work;
    const auto work =
        static_cast<double>(each.per_point * call.points + each.per_cloud * call.clouds);
    timing.share_of_ceiling = times[i] > 0 ? work / (times[i] * 1e-6) / found.ceiling : 0;
    found.stages.push_back(std::move(timing));
  }
  return found;
}

}  // namespace pointmill
