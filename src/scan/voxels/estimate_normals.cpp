#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/point_tree.h"
#include "scan/blocks.h"
#include "scan/scene/outline.h"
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

/// A tree is built on one thread, so each run of consecutive points has its own. What is found is
/// what one tree would find.
class SlabSearch {
 public:
  using Found = std::array<std::int32_t, plane_neighbours>;

  SlabSearch(std::span<const float> positions, ThreadPool& pool)
      : positions_(positions),
        slabs_(std::clamp<std::size_t>(positions.size() / 3 / least_slab_points, 1, most_slabs)) {
    const std::int64_t points = std::ssize(positions) / 3;
    for (std::int64_t slab = 0; slab <= std::ssize(slabs_); ++slab) {
      starts_.push_back(points * slab / std::ssize(slabs_));
    }
    const cpu::RowKernels& kernels = *cpu::choose_instruction_set({}).rows;
    pool.for_each(std::ssize(slabs_), [&](std::int64_t slab, int /*thread*/) {
      Box box;
      for (std::int64_t point = starts_[slab]; point < starts_[slab + 1]; ++point) {
        const float* own = &positions[point * 3];
        for (int axis = 0; axis < 3; ++axis) box[axis] = joined(box[axis], {own[axis], own[axis]});
      }
      slabs_[slab] = {cpu::PointTree({positions.data(), 3, starts_}, slab, 3, kernels), box};
    });
  }

  Box box() const {
    Box all;
    for (const Slab& slab : slabs_) all = joined(all, slab.box);
    return all;
  }

  /// `search` is a `nearest`, for no more than a slab has. Its bound is changed.
  void find(std::int64_t point, Operation& search, Found& found) const {
    const std::size_t own = std::ranges::upper_bound(starts_, point) - starts_.begin() - 1;
    const float* query = &positions_[point * 3];
    const auto find_in = [&](std::size_t slab, float bound, Found& indices) {
      search.alpha = bound;
      slabs_[slab].tree.neighbours(search, query, indices.data());
      for (std::int32_t& index : indices) index += index < 0 ? 0 : starts_[slab];
    };
    const auto key_of = [&](std::int64_t other) {
      float squared = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const float step = positions_[other * 3 + axis] - query[axis];
        squared += step * step;
      }
      return std::pair(squared, other);
    };
    find_in(own, std::numeric_limits<float>::infinity(), found);
    float reach = key_of(found[search.channels - 1]).first;
    for (std::size_t slab = 0; slab < slabs_.size(); ++slab) {
      if (slab == own || squared_gap(slabs_[slab].box, query) > reach) continue;
      Found more{};
      find_in(slab, reach, more);
      // A search that finds too few repeats its first.
      const auto end =
          more[0] < 0 ? more.begin() : std::find(more.begin() + 1, more.end(), more[0]);
      std::array<std::int32_t, 2UL * plane_neighbours> both{};
      std::ranges::merge(found, std::span(more.begin(), end), both.begin(), {}, key_of, key_of);
      std::copy_n(both.begin(), found.size(), found.begin());
      reach = key_of(found.back()).first;
    }
  }

 private:
  static constexpr std::size_t least_slab_points = 1 << 13;
  static constexpr std::size_t most_slabs = 8;

  struct Slab {
    cpu::PointTree tree;
    Box box;
  };

  static double squared_gap(const Box& box, const float* query) {
    Vector3 gap{};
    for (int axis = 0; axis < 3; ++axis) {
      gap[axis] = query[axis] - std::clamp<double>(query[axis], box[axis].min, box[axis].max);
    }
    return dot3(gap, gap);
  }

  std::span<const float> positions_;
  std::vector<Slab> slabs_;
  std::vector<std::int64_t> starts_;
};

}  // namespace

std::vector<Normal> estimate_normals(std::span<const float> positions, bool inward,
                                     ThreadPool& pool) {
  const std::int64_t points = std::ssize(positions) / 3;
  const SlabSearch slabs(positions, pool);
  const Box box = slabs.box();
  std::vector<Normal> normals(points);
  for_each_strip(pool, points, [&](std::int64_t first, std::int64_t last) {
    Operation search{OpKind::nearest};
    search.channels = static_cast<int>(std::min<std::int64_t>(plane_neighbours, points));
    SlabSearch::Found found{};
    for (std::int64_t point = first; point < last; ++point) {
      slabs.find(point, search, found);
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
