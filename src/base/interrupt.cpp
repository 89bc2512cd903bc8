#include "pointmill/interrupt.h"

#include <chrono>
#include <utility>

namespace pointmill {
namespace {

thread_local InterruptScope* innermost_interrupt = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost_interrupt, this)) {}

InterruptScope::~InterruptScope() { innermost_interrupt = outer_; }

void InterruptScope::check() {
  InterruptScope* scope = innermost_interrupt;
  if (scope == nullptr || !scope->poll_) return;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  if (now.count() < scope->due_) return;
  // A short call never polls.
  if (std::exchange(scope->due_, now.count() + 0.1) != 0) scope->poll_();
}

}  // namespace pointmill
