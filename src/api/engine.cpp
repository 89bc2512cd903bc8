#include "pointmill/engine.h"

#include "base/atomic_file.h"
#include "base/fail.h"
#include "engine/call.h"
#include "engine/fallback.h"
#include "engine/file.h"
#include "engine/tensor_call.h"

namespace pointmill {
namespace {

TensorCaller& tensor_caller(detail::ContextState& context) {
  if (!context.tensors) context.tensors = std::make_shared<TensorCaller>(context);
  return *context.tensors;
}

/// A GPU has one status for all of a context's calls, so `run` would take their faults for its own.
void require_checked(const detail::ContextState& context) {
  if (context.unchecked) fail("calls have been enqueued on this context; check them before a run");
}

}  // namespace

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
  require_checked(*state_);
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
  state_->unchecked = true;
}

Messages Context::run(const TensorBatch& batch, std::span<const TensorView> outputs, void* stream) {
  require_checked(*state_);
  return tensor_caller(*state_).run(batch, outputs, stream);
}

void Context::enqueue(const TensorBatch& batch, std::span<const TensorView> outputs, void* stream) {
  tensor_caller(*state_).enqueue(batch, outputs, stream);
  state_->unchecked = true;
}

std::vector<std::string> Context::check(void* stream) {
  state_->unchecked = false;
  const Faults faults = state_->runner->check(stream);
  if (faults.overflow) throw LocatedOverflow(*faults.overflow);
  return warnings_for(faults);
}

}  // namespace pointmill
