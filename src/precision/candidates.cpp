#include "precision/candidates.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/cuda.h"
#include "base/thread_pool.h"
#include "precision/apply.h"
#include "program/precision.h"

namespace pointmill {
namespace {

constexpr std::size_t engines_at_once = 8;  // Each holds a copy of the weights.

}  // namespace

void compile_ahead(std::vector<Program> programs, Device device) {
  if (device.kind != DeviceKind::cuda) return;
  for (Program& program : programs) program = with_precision(program, default_precision(device));
  cuda::precompile(programs, device.index);
}

Candidates::Candidates(const Program& program, Plan plan, const EngineOptions& options)
    : program_(program),
      plan_(std::move(plan)),
      options_{.device = options.device, .threads = options.threads} {}

Program Candidates::apply(const Choice& choice) const {
  Plan plan = plan_;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) plan[layer].precision = choice[layer];
  return apply_plan(program_, plan);
}

Engine Candidates::compile(const Choice& choice, bool tuned) const {
  return compile_engine({.program = apply(choice), .tuned = tuned}, options_);
}

void Candidates::for_each_engine(
    const std::vector<Choice>& choices,
    const std::function<void(std::size_t index, const Engine&)>& use) const {
  EngineOptions options = options_;
  options.threads = resolve_threads(options.threads);  // By the caller's limit, not a worker's.
  ThreadPool pool(options.threads);
  std::vector<Program> programs(choices.size());
  pool.for_each(std::ssize(choices), [&](std::int64_t index, int /*thread*/) {
    programs[index] = apply(choices[index]);
  });
  compile_ahead(programs, options_.device);
  for (std::size_t first = 0; first < choices.size(); first += engines_at_once) {
    std::vector<std::optional<Engine>> engines(std::min(engines_at_once, choices.size() - first));
    pool.for_each(std::ssize(engines), [&](std::int64_t index, int /*thread*/) {
      engines[index] =
          compile_engine({.program = std::move(programs[first + index]), .tuned = false}, options);
    });
    for (std::size_t index = 0; index < engines.size(); ++index)
      use(first + index, engines[index].value());
  }
}

}  // namespace pointmill
