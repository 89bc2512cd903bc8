#pragma once

// Sampling and neighbours, on the device that the arrays are on. See docs/networks.md.

#include <cstdint>
#include <vector>

#include "pointmill/tensor.h"

namespace pointmill {

/// [points, channels] with each cloud's end in `offset`, or without that one cloud; or [clouds,
/// points, channels]. They are measured as float32. Numbers that are not finite count as 0.
struct Clouds {
  TensorView points;
  std::vector<std::int64_t> offset;
};

// Indices are int64. They are rows of [points, channels], and else count from their cloud's start.
// -1 stands for none. Among equal distances the lower row wins, so every device gives the same.

/// [clouds, count]: each cloud's first point, and then always the one farthest from those. Once all
/// positions are taken, the first is repeated. For one cloud with no offset, it is [count].
TensorView farthest_points(const Clouds& clouds, int count, const TensorOptions& options = {});

/// For each centre, the first `count` points of its cloud within `radius`, boundary included: by
/// row, or by distance. If there are too few, the first of them is repeated.
TensorView ball_query(const Clouds& clouds, const Clouds& centres, double radius, int count,
                      bool nearest_first = false, const TensorOptions& options = {});

/// The same at any distance, from the nearest on, and over up to 256 channels.
TensorView nearest_neighbours(const Clouds& clouds, const Clouds& queries, int count,
                              const TensorOptions& options = {});

/// From `values`, with a row for each point, to float32 at the queries: those of the three nearest
/// points, weighed by 1 / (squared distance + 1e-8).
TensorView interpolate(const TensorView& values, const Clouds& clouds, const Clouds& queries,
                       const TensorOptions& options = {});

}  // namespace pointmill
