#include "batch/voxels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "batch/draw.h"
#include "batch/voxel_groups.h"
#include "pointmill/interrupt.h"

namespace pointmill {
namespace {

/// FNV-1, on whole coordinates.
std::uint64_t hash_of(const GridCell& cell) {
  std::uint64_t hash = 14695981039346656037ULL;
  for (const std::int64_t place : cell) hash = hash * 1099511628211ULL ^ place;
  return hash;
}

}  // namespace

Voxels find_voxels(std::span<const double> coordinates, std::span<const std::int64_t> offset,
                   double size, std::optional<std::uint64_t> seed) {
  if (!(size > 0) || std::isinf(size)) fail("a voxel's size must be above 0, not {}", size);
  Voxels voxels;
  voxels.inverse.resize(coordinates.size() / 3);
  const unsigned stream = draw::stream(seed.value_or(0), 0, 0, 0);
  ThreadPool pool(1);  // A data loader calls this from each of its workers.
  for (std::int64_t first = 0; const std::int64_t end : offset) {
    InterruptScope::check();
    const VoxelGroups groups =
        group_by_voxel(coordinates.subspan(3 * first, 3 * (end - first)), size, pool, first);
    std::vector<std::pair<std::uint64_t, std::size_t>> order(groups.cells.size());
    for (std::size_t voxel = 0; voxel < order.size(); ++voxel) {
      order[voxel] = {hash_of(groups.cells[voxel]), voxel};
    }
    std::ranges::sort(order);
    for (const auto& [hash, voxel] : order) {
      for (std::uint32_t at = groups.starts[voxel]; at < groups.starts[voxel + 1]; ++at) {
        voxels.inverse[first + groups.points[at]] = std::ssize(voxels.index);
      }
      // A cloud's draws do not depend on its companions.
      const unsigned draw = seed ? draw::repeat_key(stream, groups.point(voxel, 0)) : 0;
      voxels.index.push_back(first + groups.point(voxel, draw));
      voxels.counts.push_back(groups.count(voxel));
      const GridCell& cell = groups.cells[voxel];
      voxels.cells.insert(voxels.cells.end(), cell.begin(), cell.end());
    }
    voxels.offset.push_back(std::ssize(voxels.index));
    first = end;
  }
  return voxels;
}

}  // namespace pointmill
