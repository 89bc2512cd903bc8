#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "batch/voxel_groups.h"

namespace pointmill {

/// A box of a cloud. Every voxel is in the core of exactly one.
struct VoxelPart {
  std::vector<std::uint32_t> voxels;  ///< The core, and then those around it.
  std::size_t core = 0;
};

/// Halves the cloud across its longest side until each part has no more than `most` voxels, and
/// fits a model's grid. A part also holds what lies within `margin` cells of its core, or within a
/// quarter of the core's length if that is less.
std::vector<VoxelPart> cut_into_parts(std::span<const GridCell> cells, std::int64_t most,
                                      int margin);

}  // namespace pointmill
