#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"

namespace pointmill {

using GridCell = std::array<std::int64_t, 3>;

/// The points of one cloud, by the cell of a grid that they lie in.
struct VoxelGroups {
  std::vector<GridCell> cells;        ///< Those that are occupied, rising, from 0 on each axis.
  std::vector<std::uint32_t> points;  ///< Voxel after voxel, and rising within each.
  std::vector<std::uint32_t> starts;  ///< In `points`, with one more than there are voxels.

  std::uint32_t count(std::size_t voxel) const { return starts[voxel + 1] - starts[voxel]; }
  /// The voxel's points take turns.
  std::uint32_t point(std::size_t voxel, std::uint32_t turn) const {
    return points[starts[voxel] + (turn == 0 ? 0 : turn % count(voxel))];
  }
};

/// `coordinates` is [points, 3], of float or double. Errors count points from `first_point`.
template <typename Real>
VoxelGroups group_by_voxel(std::span<const Real> coordinates, double size, ThreadPool& pool,
                           std::int64_t first_point = 0);

}  // namespace pointmill
