#include "precision/candidates.h"

#include <utility>

#include "backend/cuda/cuda.h"
#include "base/thread_pool.h"
#include "precision/apply.h"
#include "program/precision.h"

namespace pointmill {

Candidates::Candidates(const Program& program, Plan plan, const EngineOptions& options)
    : program_(program),
      plan_(std::move(plan)),
      options_{.device = options.device, .threads = options.threads} {}

Program Candidates::apply(const Choice& choice) const {
  Plan plan = plan_;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) plan[layer].precision = choice[layer];
  return apply_plan(program_, plan);
}

void Candidates::prepare(const std::vector<Choice>& choices) {
  if (options_.device.kind != DeviceKind::cuda) return;
  std::vector<Program> programs(choices.size());
  ThreadPool(resolve_threads(options_.threads))
      .for_each(std::ssize(choices), [&](std::int64_t index, int /*thread*/) {
        programs[index] = apply(choices[index]);
      });
  for (std::size_t index = 0; index < choices.size(); ++index) {
    prepared_[choices[index]] = programs[index];
    programs[index] = with_precision(programs[index], default_precision(options_.device));
  }
  cuda::precompile(programs, options_.device.index);
}

Engine Candidates::compile(const Choice& choice, bool tuned) {
  auto prepared = prepared_.extract(choice);
  return compile_engine(
      {.program = prepared ? std::move(prepared.mapped()) : apply(choice), .tuned = tuned},
      options_);
}

}  // namespace pointmill
