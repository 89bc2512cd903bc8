#include "backend/cuda/runtime/driver.h"

#include "base/fail.h"

namespace pointmill::cuda {

const Driver& driver() {
  // Never destroyed: an engine in a static variable may be released after it would have been.
  static const Driver& loaded = *new Driver;
  return loaded;
}

void check(int result, const char* action) {
  constexpr int out_of_memory = 2;
  if (result == 0) return;
  const char* text = nullptr;
  driver().error_string(result, &text);
  const std::string message = fmt::format("cannot {}: {} (CUDA error {})", action,
                                          text != nullptr ? text : "unknown error", result);
  if (result != out_of_memory) throw Error(message);
  throw OutOfMemory(message + "; use a smaller batch, or free some GPU memory");
}

}  // namespace pointmill::cuda
