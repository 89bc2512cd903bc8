#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/point_tree.h"
#include "scan/blocks.h"
#include "scan/survey.h"
#include "scan/voxels/normals.h"

namespace pointmill {
namespace {

constexpr int plane_neighbours = 16;

using Vector3 = std::array<double, 3>;
using Matrix3 = std::array<Vector3, 3>;

double dot3(const Vector3& a, const Vector3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Vector3 cross3(const Vector3& a, const Vector3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

Matrix3 spread_of(std::span<const float> positions, std::span<const std::int32_t> points) {
  const float* origin = &positions[points[0] * 3L];
  Vector3 sum{};
  Matrix3 spread{};
  for (const std::int64_t point : points) {
    Vector3 step{};
    for (int axis = 0; axis < 3; ++axis) step[axis] = positions[point * 3 + axis] - origin[axis];
    for (int axis = 0; axis < 3; ++axis) {
      sum[axis] += step[axis];
      for (int other = 0; other < 3; ++other) spread[axis][other] += step[axis] * step[other];
    }
  }
  const double share = 1 / static_cast<double>(points.size());
  for (int axis = 0; axis < 3; ++axis) {
    for (int other = 0; other < 3; ++other) spread[axis][other] -= sum[axis] * sum[other] * share;
  }
  return spread;
}

/// The eigenvector of the least eigenvalue. Points on a line have no plane, and get the z axis.
Vector3 thinnest_direction(Matrix3 m) {
  const double trace = m[0][0] + m[1][1] + m[2][2];
  const double minors = cross3(m[1], m[2])[0] + cross3(m[2], m[0])[1] + cross3(m[0], m[1])[2];
  const double determinant = dot3(m[0], cross3(m[1], m[2]));
  // From 0, Newton's method rises to the least root of the characteristic polynomial.
  double least = 0;
  for (int round = 0; round < 32; ++round) {
    const double slope = (3 * least - 2 * trace) * least + minors;
    const double step = (determinant - ((least - trace) * least + minors) * least) / slope;
    if (!(slope > 0 && step > 1e-9 * trace)) break;
    least += step;
  }
  for (int axis = 0; axis < 3; ++axis) m[axis][axis] -= least;
  Vector3 best = std::ranges::max({cross3(m[0], m[1]), cross3(m[1], m[2]), cross3(m[2], m[0])}, {},
                                  [](const Vector3& one) { return dot3(one, one); });
  const double length = std::sqrt(dot3(best, best));
  if (!(length > 1e-12 * trace * trace)) return {0, 0, 1};
  for (double& value : best) value /= length;
  return best;
}

}  // namespace

std::vector<Normal> estimate_normals(std::span<const float> positions, bool inward,
                                     ThreadPool& pool) {
  const std::int64_t points = std::ssize(positions) / 3;
  std::array<Bounds, 3> box;
  for (std::int64_t point = 0; point < points; ++point) {
    for (int axis = 0; axis < 3; ++axis) {
      box[axis] = joined(box[axis], {positions[point * 3 + axis], positions[point * 3 + axis]});
    }
  }
  const std::array<std::int64_t, 2> starts{0, points};
  const cpu::PointTree tree({positions.data(), 3, starts}, 0, 3,
                            *cpu::choose_instruction_set({}).rows);
  Operation search{OpKind::nearest};
  search.channels = static_cast<int>(std::min<std::int64_t>(plane_neighbours, points));
  search.alpha = std::numeric_limits<float>::infinity();
  std::vector<Normal> normals(points);
  for_each_strip(pool, points, [&](std::int64_t first, std::int64_t last) {
    std::array<std::int32_t, plane_neighbours> found{};
    for (const std::int64_t point : std::span(tree.order()).subspan(first, last - first)) {
      tree.neighbours(search, &positions[point * 3], found.data());
      const Vector3 normal =
          thinnest_direction(spread_of(positions, std::span(found).first(search.channels)));
      Vector3 outward{};
      for (int axis = 0; axis < 3; ++axis) {
        outward[axis] = positions[point * 3 + axis] - (box[axis].min + box[axis].max) / 2;
      }
      const double sign = (dot3(normal, outward) > 0) == inward ? -1 : 1;
      for (int axis = 0; axis < 3; ++axis) {
        normals[point][axis] = static_cast<float>(sign * normal[axis]);
      }
    }
  });
  return normals;
}

}  // namespace pointmill
