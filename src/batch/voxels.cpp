#include "batch/voxels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "base/fail.h"
#include "batch/draw.h"
#include "pointmill/interrupt.h"

namespace pointmill {
namespace {

using VoxelCell = std::array<std::int64_t, 3>;

/// FNV-1, on whole coordinates.
std::uint64_t hash_of(const VoxelCell& cell) {
  std::uint64_t hash = 14695981039346656037ULL;
  for (const std::int64_t place : cell) hash = hash * 1099511628211ULL ^ place;
  return hash;
}

std::vector<VoxelCell> cells_of(std::span<const double> coordinates, std::int64_t first_point,
                                double size) {
  std::vector<VoxelCell> cells(coordinates.size() / 3);
  VoxelCell least;
  least.fill(std::numeric_limits<std::int64_t>::max());
  for (std::size_t at = 0; at < coordinates.size(); ++at) {
    const double place = std::floor(coordinates[at] / size);
    if (!(std::abs(place) < 0x1p53)) {
      fail("point {} has the coordinate {}, which lies in no voxel of size {}; remove that point",
           first_point + at / 3, coordinates[at], size);
    }
    least[at % 3] = std::min(least[at % 3], cells[at / 3][at % 3] = std::llround(place));
  }
  for (VoxelCell& cell : cells) {
    for (int axis = 0; axis < 3; ++axis) cell[axis] -= least[axis];
  }
  return cells;
}

}  // namespace

Voxels find_voxels(std::span<const double> coordinates, std::span<const std::int64_t> offset,
                   double size, std::optional<std::uint64_t> seed) {
  if (!(size > 0) || std::isinf(size)) fail("a voxel's size must be above 0, not {}", size);
  Voxels voxels;
  voxels.inverse.resize(coordinates.size() / 3);
  const unsigned stream = draw::stream(seed.value_or(0), 0, 0, 0);
  for (std::int64_t first = 0; const std::int64_t end : offset) {
    InterruptScope::check();
    const std::vector<VoxelCell> cells =
        cells_of(coordinates.subspan(3 * first, 3 * (end - first)), first, size);
    std::vector<std::pair<std::uint64_t, std::int64_t>> order(cells.size());
    for (std::int64_t point = 0; point < end - first; ++point) {
      order[point] = {hash_of(cells[point]), point};
    }
    // Cells that share a hash stay apart.
    std::ranges::sort(order, [&](const auto& one, const auto& other) {
      if (one.first != other.first) return one.first < other.first;
      return std::tie(cells[one.second], one.second) < std::tie(cells[other.second], other.second);
    });
    for (std::size_t begin = 0, next = 0; begin < order.size(); begin = next) {
      const VoxelCell& cell = cells[order[begin].second];
      for (; next < order.size() && cells[order[next].second] == cell; ++next) {
        voxels.inverse[first + order[next].second] = std::ssize(voxels.index);
      }
      // A cloud's draws do not depend on its companions.
      const unsigned draw = seed ? draw::repeat_key(stream, order[begin].second) : 0;
      voxels.index.push_back(first + order[begin + draw % (next - begin)].second);
      voxels.counts.push_back(static_cast<std::int64_t>(next - begin));
      voxels.cells.insert(voxels.cells.end(), cell.begin(), cell.end());
    }
    voxels.offset.push_back(std::ssize(voxels.index));
    first = end;
  }
  return voxels;
}

}  // namespace pointmill
