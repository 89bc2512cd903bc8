#include "backend/lifetimes.h"

#include <algorithm>

namespace pointmill {

std::int64_t place_by_lifetime(std::span<Lifetime> all, std::span<const Lifetime*> scratch) {
  std::int64_t total = 0;
  // Those that live are at the front of `scratch`, in the order of their starts.
  auto end = scratch.begin();
  for (Lifetime& own : all) {
    end = std::remove_if(scratch.begin(), end,
                         [&](const Lifetime* other) { return other->last < own.first; });
    own.start = 0;
    auto next = scratch.begin();
    for (; next != end && own.start + own.size > (*next)->start; ++next) {
      own.start = (*next)->start + (*next)->size;
    }
    std::move_backward(next, end, end + 1);
    ++end;
    *next = &own;
    total = std::max(total, own.start + own.size);
  }
  return total;
}

}  // namespace pointmill
