#pragma once

// Centring and scaling, in float64. There is at least one point, and all are finite.

#include <array>
#include <vector>

#include "recipe/recipe.h"

namespace pointmill {

using Coordinates = std::array<std::vector<double>, 3>;

/// The model sees (coordinate - centre) / scale.
struct Origin {
  std::array<double, 3> centre{};
  double scale = 1;
};

Origin origin_of(const Coordinates& points, const Placement& placement);

double extent_of(const std::vector<double>& values);
double longest_side(const Coordinates& points);

inline double squared_distance(const Coordinates& points, std::size_t point,
                               const std::array<double, 3>& from) {
  const double x = points[0][point] - from[0];
  const double y = points[1][point] - from[1];
  const double z = points[2][point] - from[2];
  return x * x + y * y + z * z;
}

}  // namespace pointmill
