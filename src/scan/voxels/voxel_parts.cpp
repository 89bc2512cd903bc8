#include "scan/voxels/voxel_parts.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "scan/voxels/voxel_cloud.h"

namespace pointmill {
namespace {

struct CellBox {
  CellBox(std::span<const GridCell> cells, std::span<const std::uint32_t> voxels)
      : lowest(cells[voxels[0]]), highest(lowest) {
    for (const std::uint32_t voxel : voxels) {
      for (int axis = 0; axis < 3; ++axis) {
        lowest[axis] = std::min(lowest[axis], cells[voxel][axis]);
        highest[axis] = std::max(highest[axis], cells[voxel][axis]);
      }
    }
  }

  std::int64_t side(int axis) const { return highest[axis] - lowest[axis]; }
  int longest_axis() const {
    return std::ranges::max({0, 1, 2}, {}, [&](int axis) { return side(axis); });
  }
  bool is_near(const GridCell& cell, std::int64_t reach) const {
    return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
      return cell[axis] >= lowest[axis] - reach && cell[axis] <= highest[axis] + reach;
    });
  }

  GridCell lowest;
  GridCell highest;
};

/// The voxels of the core that lie below `cut`, or else those that do not, with their margin.
VoxelPart half_of(const VoxelPart& whole, std::span<const GridCell> cells, int axis,
                  std::int64_t cut, bool below, int margin) {
  const auto is_own = [&](std::size_t at) {
    return at < whole.core && (cells[whole.voxels[at]][axis] < cut) == below;
  };
  VoxelPart half;
  for (std::size_t at = 0; at < whole.core; ++at) {
    if (is_own(at)) half.voxels.push_back(whole.voxels[at]);
  }
  half.core = half.voxels.size();
  const CellBox box(cells, half.voxels);
  const std::int64_t reach = std::min<std::int64_t>(margin, box.side(box.longest_axis()) / 4);
  for (std::size_t at = 0; at < whole.voxels.size(); ++at) {
    const std::uint32_t voxel = whole.voxels[at];
    if (!is_own(at) && box.is_near(cells[voxel], reach)) half.voxels.push_back(voxel);
  }
  return half;
}

}  // namespace

std::vector<VoxelPart> cut_into_parts(std::span<const GridCell> cells, std::int64_t most,
                                      int margin) {
  std::vector<VoxelPart> parts;
  std::vector<VoxelPart> open{{std::vector<std::uint32_t>(cells.size()), cells.size()}};
  std::iota(open[0].voxels.begin(), open[0].voxels.end(), 0);
  while (!open.empty()) {
    VoxelPart part = std::move(open.back());
    open.pop_back();
    const std::span<const std::uint32_t> core = std::span(part.voxels).first(part.core);
    const CellBox box(cells, core);
    const int axis = box.longest_axis();
    const std::int64_t added = part.voxels.size() > part.core ? 2 * margin : 0;
    const bool is_too_wide = box.side(axis) + added > highest_model_cell;
    if (!is_too_wide && std::ssize(part.voxels) <= most) {
      parts.push_back(std::move(part));
      continue;
    }
    // The middle parts far strays from the rest, where the median would cut the rest.
    std::int64_t cut = box.lowest[axis] + box.side(axis) / 2;
    if (!is_too_wide) {
      std::vector<std::int64_t> places(core.size());
      for (std::size_t at = 0; at < core.size(); ++at) places[at] = cells[core[at]][axis];
      const auto middle = places.begin() + std::ssize(places) / 2;
      std::ranges::nth_element(places, middle);
      cut = std::max(*middle, box.lowest[axis] + 1);
    }
    for (const bool below : {false, true}) {
      open.push_back(half_of(part, cells, axis, cut, below, margin));
    }
  }
  return parts;
}

}  // namespace pointmill
