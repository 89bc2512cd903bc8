#pragma once

#include <functional>

namespace pointmill {

/// While it lives, long work that this thread does in the library calls `poll` about ten times a
/// second. Throw from it to cancel the work: something that is no std::exception, lest it pass for
/// the failure of one file. Compiling a GPU kernel, or a call on a GPU, ends first.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// Calls the `poll` of this thread's innermost scope, if there is one and it is time.
  static void check();

 private:
  std::function<void()> poll_;
  InterruptScope* outer_;
  double due_ = 0;
};

}  // namespace pointmill
