#include "backend/lifetimes.h"

#include <algorithm>
#include <utility>

namespace pointmill {

std::int64_t place_by_lifetime(std::span<Lifetime> all, std::span<Lifetime*> scratch) {
  // The largest go first, so that no small one splits the room that a large one needs.
  std::ranges::transform(all, scratch.begin(), [](Lifetime& own) { return &own; });
  std::ranges::sort(scratch, {}, [](const Lifetime* own) { return std::pair(-own->size, own); });
  std::int64_t total = 0;
  // Those that have a place are before `next`, in the order of their starts.
  for (auto next = scratch.begin(); next != scratch.end(); ++next) {
    Lifetime& own = **next;
    std::int64_t start = 0;
    for (auto placed = scratch.begin(); placed != next; ++placed) {
      const Lifetime& other = **placed;
      if (other.start >= start + own.size) break;
      if (other.first <= own.last && own.first <= other.last)
        start = std::max(start, other.start + other.size);
    }
    own.start = start;
    const auto place = std::ranges::upper_bound(scratch.begin(), next, start, {}, &Lifetime::start);
    *std::prev(std::move_backward(place, next, next + 1)) = &own;
    total = std::max(total, start + own.size);
  }
  return total;
}

}  // namespace pointmill
