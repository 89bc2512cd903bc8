#include "scan/placement.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "scan/survey.h"

namespace pointmill {
namespace {

Bounds bounds_of(const std::vector<double>& values) {
  Bounds bounds;
  for (const double value : values) bounds = joined(bounds, {value, value});
  return bounds;
}

/// Pointcept centres in float32. Many scans have points on the faces of its cells, where that
/// rounding chooses the voxel, so it is kept for scans that float32 holds.
double middle_as_stored(const Bounds& bounds) {
  const auto least = static_cast<float>(bounds.min);
  const auto most = static_cast<float>(bounds.max);
  const bool is_float = least == bounds.min && most == bounds.max;
  return is_float ? (least + most) / 2 : bounds.min + bounds.extent() / 2;
}

double centre_along(const std::vector<double>& values, int axis, Placement::Centre centre) {
  using enum Placement::Centre;
  if (centre == none || (centre == footprint && axis == 2)) return 0;
  const Bounds ends = bounds_of(values);
  if (centre == corner || (centre == floor && axis == 2)) return ends.min;
  if (centre == bounds) return ends.min + ends.extent() / 2;
  if (centre != mean) return middle_as_stored(ends);
  double sum = 0;  // From the corner, so that map coordinates lose nothing.
  for (const double value : values) sum += value - ends.min;
  return ends.min + sum / static_cast<double>(values.size());
}

}  // namespace

Origin origin_of(const Coordinates& points, const Placement& placement) {
  using enum Placement::Scale;
  Origin origin{.scale = placement.divisor};
  for (int axis = 0; axis < 3; ++axis) {
    origin.centre[axis] = centre_along(points[axis], axis, placement.centre);
  }
  if (placement.scale == none || placement.scale == fixed) return origin;
  double squared = 0;
  for (std::size_t point = 0; point < points[0].size(); ++point) {
    squared = std::max(squared, squared_distance(points, point, origin.centre));
  }
  origin.scale = placement.scale == sphere ? std::sqrt(squared) : longest_side(points) / 2;
  if (origin.scale == 0) fail("all its points are in one place, so it has no size to be scaled by");
  if (!std::isfinite(origin.scale)) fail("its coordinates are too large to be measured");
  return origin;
}

double extent_of(const std::vector<double>& values) { return bounds_of(values).extent(); }

double longest_side(const Coordinates& points) {
  return std::max({extent_of(points[0]), extent_of(points[1]), extent_of(points[2])});
}

}  // namespace pointmill
