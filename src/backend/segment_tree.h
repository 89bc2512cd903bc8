#pragma once

// Reduces segments of rows, however long or short, in an order that the CPU and GPU share, so that
// they give the same bytes. Level 0 is the rows. A row of each further level reduces an aligned
// block of the level below, if that lies within one segment. A segment then takes the few rows
// of each level that cover it.

#include "formats/stored_number.h"

namespace pointmill {

constexpr int max_segment_levels = 8;

enum class Combining { sum, min, max };

struct SegmentJob {
  char* levels[max_segment_levels];  ///< Above level 0 they have no gaps.
  long long row_bytes;               ///< From one row of level 0 to the next.
  long long rows;
  long long channels;
  const long long* offset;
  long long segments;
  char* results;
  int top_level;
  Scalar type;  ///< float32, float64 or int64.
  Combining combining;
  bool mean;
};

/// The rows of the level below in a block. The first is larger, to add little to the traffic.
POINTMILL_ANY_DEVICE int block_rows(int level) { return level == 1 ? 64 : 16; }

/// The rows of level 0 in a block.
POINTMILL_ANY_DEVICE long long block_span(int level) { return level == 0 ? 1 : 4LL << 4 * level; }

POINTMILL_ANY_DEVICE bool lies_in_one_segment(const SegmentJob& job, int level, long long block) {
  const long long first = block * block_span(level);
  long long low = 0;
  for (long long high = job.segments - 1; low < high;) {
    const long long middle = (low + high) / 2;
    if (job.offset[middle] > first) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return job.offset[low] >= first + block_span(level);
}

/// Calls `take(level, begin, end)` for the rows that cover those of level 0 from `begin` to `end`.
template <typename Take>
POINTMILL_ANY_DEVICE void cover_rows(int top_level, long long begin, long long end, Take& take) {
  for (int level = 0; begin < end; ++level) {
    const int step = block_rows(level + 1);
    const long long first_block = (begin + step - 1) / step;
    const long long last_block = end / step;
    const bool rises = level < top_level && first_block < last_block;
    // One call site, since a kernel inlines it.
    for (int side = 0; side < (rises ? 2 : 1); ++side) {
      take(level, side == 0 ? begin : last_block * step,
           rises && side == 0 ? first_block * step : end);
    }
    if (!rises) return;
    begin = first_block;
    end = last_block;
  }
}

/// NaN wins, so that it cannot hide.
template <Combining How, typename T>
POINTMILL_ANY_DEVICE T combine(T total, T value) {
  if constexpr (How == Combining::sum && T(1) / 2 == 0) {
    // Integers wrap.
    return static_cast<T>(static_cast<unsigned long long>(total) + value);
  } else if constexpr (How == Combining::sum) {
    return total + value;
  } else {
    const bool beyond = How == Combining::max ? value > total : value < total;
    return (beyond | (value != value)) ? value : total;  // NOLINT(misc-redundant-expression)
  }
}

}  // namespace pointmill
