#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace pointmill {

/// Numbered over all clouds. Within one, they are in the order of Pointcept's hash.
struct Voxels {
  std::vector<std::int64_t> offset;   ///< Each cloud's end, in voxels.
  std::vector<std::int64_t> index;    ///< The point that stands for each voxel.
  std::vector<std::int64_t> inverse;  ///< Each point's voxel.
  std::vector<std::int64_t> cells;    ///< [voxels, 3], from 0 in each cloud.
  std::vector<std::int64_t> counts;
};

/// `coordinates` is [points, 3], and `offset` has been checked. Without a seed, a voxel's first
/// point stands for it.
Voxels find_voxels(std::span<const double> coordinates, std::span<const std::int64_t> offset,
                   double size, std::optional<std::uint64_t> seed);

}  // namespace pointmill
