#pragma once

#include <cstdint>
#include <span>

#include "program/program.h"

namespace pointmill {

/// The rows of some clouds, one after another.
struct Level {
  const float* values = nullptr;
  std::int64_t stride = 0;               ///< A GPU takes no gaps.
  std::span<const std::int64_t> starts;  ///< On the host, with one more than there are clouds.

  std::int64_t rows() const { return starts.back(); }
  const float* row(std::int64_t index) const { return values + index * stride; }
};

/// A search on arrays in one device's memory.
struct SearchJob {
  const Operation& search;
  int channels;
  Level among;
  Level queries;  ///< `farthest` has none.
  std::int32_t* indices;
  std::int64_t index_stride;
  bool local = false;  ///< Whether indices count from their cloud's start.
};

/// What follows the search of an interpolation. The rows of `x` and `results` have no gaps.
struct BlendJob {
  const SearchJob& nearest;
  const float* x;
  std::int64_t channels;
  float* results;
};

}  // namespace pointmill
