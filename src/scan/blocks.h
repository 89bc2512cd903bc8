#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace pointmill {

/// Enough points to hide the cost of a task.
constexpr std::int64_t block_points = 1 << 16;

/// Few enough points that their rows stay in cache from one field to the next.
constexpr std::int64_t strip_points = 256;

inline std::int64_t count_blocks(std::int64_t points) { return divide_up(points, block_points); }

/// Calls `task(block, first, last)` in parallel. The blocks do not depend on the thread count.
template <typename Task>
void for_each_block(ThreadPool& pool, std::int64_t points, const Task& task) {
  pool.for_each(count_blocks(points), [&](std::int64_t block, int /*thread*/) {
    task(block, block * block_points, std::min(points, (block + 1) * block_points));
  });
}

/// The same for a few blocks' worth of points, which would leave threads idle.
template <typename Task>
void for_each_strip(ThreadPool& pool, std::int64_t points, const Task& task) {
  pool.for_each(divide_up(points, strip_points), [&](std::int64_t strip, int /*thread*/) {
    task(strip * strip_points, std::min(points, (strip + 1) * strip_points));
  });
}

}  // namespace pointmill
