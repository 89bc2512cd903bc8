#include "pointmill/engine.h"

#include "base/atomic_file.h"
#include "engine/call.h"
#include "engine/fallback.h"
#include "engine/file.h"

namespace pointmill {

const std::vector<Port>& Engine::inputs() const { return state_->inputs; }
const std::vector<Port>& Engine::outputs() const { return state_->outputs; }
Device Engine::device() const { return state_->device; }
Precision Engine::precision() const { return state_->precision; }
const std::string& Engine::hardware() const { return state_->hardware; }
const std::vector<std::string>& Engine::notes() const { return state_->notes; }

void Engine::save(const std::filesystem::path& path) const {
  AtomicFile file(path);
  file.write(engine_file_bytes(*this));
  file.commit();
}

Context::Context(const Engine& engine) : state_(std::make_unique<detail::ContextState>(engine)) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

void Context::reserve(std::int64_t points, std::int64_t clouds) {
  check_batch_size(points, clouds);
  state_->runner->reserve(points, clouds);
}

Result Context::run(const BatchView& batch) {
  Result result;
  const Call call = state_->make_call(batch, result);
  const Faults faults = state_->runner->run(call);
  result.warnings = warnings_for(faults);
  result.notes = rerun_overflowed(*state_, call, faults);
  return result;
}

void Context::enqueue(const BatchView& batch, std::span<const std::span<float>> outputs,
                      void* stream) {
  state_->runner->enqueue(state_->make_call(batch, outputs), stream);
}

std::vector<std::string> Context::check(void* stream) {
  const Faults faults = state_->runner->check(stream);
  if (faults.overflow) throw LocatedOverflow(*faults.overflow);
  return warnings_for(faults);
}

}  // namespace pointmill
