#include "pointmill/bench.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "base/fail.h"
#include "engine/call.h"

namespace pointmill {
namespace {

constexpr int min_calls = 3;
constexpr int max_calls = 20'000;

using Clock = std::chrono::steady_clock;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

// The first call warms up, and the second tells how many fit in the time.
Latency sample(const std::function<std::vector<double>(int calls)>& time, double seconds) {
  const double estimate = std::max(time(2).back(), 1.0);
  const int calls =
      static_cast<int>(std::clamp<double>(seconds * 1e6 / estimate, min_calls, max_calls));
  std::vector<double> times = time(calls);
  std::ranges::sort(times);
  return {times[times.size() / 2], times[times.size() * 99 / 100], calls};
}

}  // namespace

Timing measure(const Engine& engine, const BatchView& batch, double seconds) {
  if (!(seconds > 0)) fail("cannot measure for {} seconds; give a positive time", seconds);
  detail::ContextState context(engine);
  Result result;
  const Call call = context.make_call(batch, result);
  const auto on_device = [&](int calls) { return context.runner->time(call, calls); };
  const auto host_to_host = [&](int calls) {
    std::vector<double> times(calls);
    for (double& time : times) {
      const Clock::time_point start = Clock::now();
      context.runner->run(call);
      time = microseconds_since(start);
    }
    return times;
  };
  if (engine.device().kind != DeviceKind::cuda) {
    const Latency latency = sample(on_device, seconds);
    return {latency, latency};
  }
  return {sample(on_device, seconds * 0.75), sample(host_to_host, seconds * 0.25)};
}

}  // namespace pointmill
