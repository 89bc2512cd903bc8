// libFuzzer's way into the reader that POINTMILL_FUZZ names. tools/fuzz.py runs it.

#include <cstdint>
#include <cstdlib>

#include "fuzz/readers.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const reader = std::getenv("POINTMILL_FUZZ");
  pointmill::test::feed_reader(reader != nullptr ? reader : "",
                               {reinterpret_cast<const char*>(data), size}, ".");
  return 0;
}
