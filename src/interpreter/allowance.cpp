#include "interpreter/allowance.h"

#include <utility>

#include "base/fail.h"

namespace pointmill::interpreter {
namespace {

thread_local Allowance* current_allowance = nullptr;

}  // namespace

Allowance::Allowance() : outer_(std::exchange(current_allowance, this)) {}

Allowance::~Allowance() { current_allowance = outer_; }

void Allowance::earn(std::int64_t loaded_bytes) {
  if (current_allowance != nullptr) current_allowance->left_ += 64 * loaded_bytes;
}

void Allowance::spend(std::int64_t bytes) {
  if (current_allowance == nullptr) return;
  if (bytes > current_allowance->left_) {
    fail(
        "the constants that the model computes are too large for one of its size; export it with "
        "dynamic axes, or with constant folding");
  }
  current_allowance->left_ -= bytes;
}

}  // namespace pointmill::interpreter
