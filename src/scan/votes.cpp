#include "scan/votes.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "scan/blocks.h"

namespace pointmill {

VoteCounter::VoteCounter(const TiledScan& scan, int classes, Labels& labels, ThreadPool& pool)
    : scan_(scan), classes_(classes), labels_(labels), pool_(pool) {
  const std::vector<Window>& windows = scan.grid().windows;
  lowest_.resize(windows.size());
  std::uint32_t lowest = std::numeric_limits<std::uint32_t>::max();
  for (std::size_t index = windows.size(); index-- > 0;) {
    lowest_[index] = lowest = std::min(lowest, windows[index].members.front().first);
  }
}

void VoteCounter::open(std::size_t first, std::size_t last) {
  // Settling moves the remaining counts, so it waits until it frees half of them.
  if (2 * (lowest_[first] - settled_) * classes_ >= std::ssize(counts_)) settle(lowest_[first]);
  std::int64_t size = std::ssize(counts_);
  for (std::size_t index = first; index <= last; ++index) {
    size = std::max(size, (scan_.grid().windows[index].members.back().last - settled_) * classes_);
  }
  counts_.resize(size);
}

bool VoteCounter::cast(const Chunk& chunk, const float* scores) {
  bool finite = true;
  const auto counts_of = [&](const Row& row) {
    return &counts_[(row.place - settled_) * classes_];
  };
  for (std::size_t number = 0; number < chunk.rows.size(); ++number) {
    // An atomic addition waits out a cache miss alone, unless the line is already on its way.
    constexpr std::size_t ahead = 16;
    if (number + ahead < chunk.rows.size()) {
      const std::uint32_t* later = counts_of(chunk.rows[number + ahead]);
      __builtin_prefetch(later, 1);
      __builtin_prefetch(later + classes_ - 1, 1);
    }
    const Row& row = chunk.rows[number];
    std::int64_t best = 0;
    float highest = scores[0];
    for (std::int64_t index = 0; index < classes_; ++index) {
      finite &= std::isfinite(scores[index]);
      best = scores[index] > highest ? index : best;
      highest = std::max(highest, scores[index]);
    }
    // Integer sums do not depend on the order in which threads arrive.
    std::atomic_ref(counts_of(row)[best]).fetch_add(row.weight, std::memory_order_relaxed);
    scores += classes_;
  }
  return finite;
}

void VoteCounter::settle(std::int64_t end) {
  const std::int64_t points = end - settled_;
  for_each_block(pool_, points, [&](std::int64_t /*block*/, std::int64_t first, std::int64_t last) {
    for (std::int64_t point = first; point < last; ++point) {
      const auto votes = std::span(counts_).subspan(point * classes_, classes_);
      const auto winner = std::ranges::max_element(votes);
      const std::uint32_t row = scan_.table_row(settled_ + point);
      labels_.prediction[row] = static_cast<std::int32_t>(winner - votes.begin());
      labels_.confidence[row] = draw::scaled(*winner, std::reduce(votes.begin(), votes.end()));
    }
  });
  counts_.erase(counts_.begin(), counts_.begin() + points * classes_);
  settled_ = end;
}

}  // namespace pointmill
