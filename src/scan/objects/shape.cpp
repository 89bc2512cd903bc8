#include "scan/objects/shape.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/fail.h"
#include "batch/draw.h"

namespace pointmill {
namespace {

/// From the first point on. Ties go to the earliest.
std::vector<std::uint32_t> farthest_points(const Coordinates& points, std::size_t count) {
  std::vector<double> distances(points[0].size(), std::numeric_limits<double>::infinity());
  std::vector<std::uint32_t> chosen{0};
  while (chosen.size() < count) {
    const std::uint32_t last = chosen.back();
    const std::array from{points[0][last], points[1][last], points[2][last]};
    distances[last] = -1;
    for (std::size_t point = 0; point < distances.size(); ++point) {
      distances[point] = std::min(distances[point], squared_distance(points, point, from));
    }
    chosen.push_back(std::ranges::max_element(distances) - distances.begin());
  }
  return chosen;
}

}  // namespace

std::vector<std::uint32_t> sample_object(const Coordinates& points, const ObjectRecipe& recipe,
                                         std::uint64_t seed) {
  using enum ObjectRecipe::Sample;
  const std::size_t size = points[0].size();
  const std::size_t wanted = recipe.sample == all ? size : recipe.points;
  if (size > wanted && recipe.sample == farthest) return farthest_points(points, wanted);
  if (size < wanted && recipe.fewer == ObjectRecipe::Fewer::refuse) {
    fail("it has {} finite points, and the recipe refuses fewer than {}", size, wanted);
  }
  std::vector<std::uint32_t> chosen(size);
  std::iota(chosen.begin(), chosen.end(), 0);
  if (size > wanted && recipe.sample == random) {
    const unsigned stream = draw::stream(seed, 0, 0, 0);
    const auto end = chosen.begin() + recipe.points;
    std::ranges::nth_element(chosen, end, {},
                             [&](std::uint32_t point) { return draw::repeat_key(stream, point); });
    std::sort(chosen.begin(), end);
  }
  chosen.resize(recipe.fewer == ObjectRecipe::Fewer::repeat ? wanted : std::min(size, wanted));
  for (std::size_t at = size; at < chosen.size(); ++at) chosen[at] = chosen[at - size];
  return chosen;
}

bool spans(const Coordinates& sample, const Coordinates& all) {
  const double slack = longest_side(all) / 3;
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return extent_of(all[axis]) - extent_of(sample[axis]) <= slack;
  });
}

}  // namespace pointmill
