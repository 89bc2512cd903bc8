#include "batch/offset.h"

#include "base/fail.h"

namespace pointmill {

void fail_offset(std::int64_t entry, std::int64_t value, std::int64_t previous,
                 std::int64_t points) {
  constexpr const char* remedy = "offset holds each cloud's end, as a running total of points";
  if (value < 0) fail("offset[{}] is {}, which is negative; {}", entry, value, remedy);
  if (value < previous) {
    fail("offset[{}] is {}, below the {} before it; {}", entry, value, previous, remedy);
  }
  fail("offset[{}] is {}, but the batch has {} points; {}, so its last entry is the total", entry,
       value, points, remedy);
}

void check_offset(std::span<const std::int64_t> offset, std::int64_t points) {
  if (offset.empty() && points != 0) {
    fail("offset is empty, but the batch has {0} points; for one cloud pass [{0}]", points);
  }
  std::int64_t previous = 0;
  for (std::int64_t entry = 0; entry < std::ssize(offset); ++entry) {
    const std::int64_t value = offset[entry];
    const bool last = entry + 1 == std::ssize(offset);
    if (value < previous || value > points || (last && value != points)) {
      fail_offset(entry, value, previous, points);
    }
    previous = value;
  }
}

}  // namespace pointmill
