#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "formats/point_table.h"
#include "pointmill/frame.h"
#include "recipe/recipe.h"

namespace pointmill {

using Normal = std::array<float, 3>;

/// Names the normals nx, ny and nz, before the scan is turned, so that they turn with it.
PointTable with_standard_normals(PointTable table);

/// For a recipe with a grid that reads normals: the table gets the file's own, or else those of its
/// faces, and a note that says which. If it has neither, the recipe's normals lose their `field`,
/// which has them estimated.
PointTable with_normals_for(PointTable table, RecipeData& recipe, const FrameOptions& frame,
                            std::vector<std::string>& warnings);

/// Of the plane through each point's nearest neighbours. They face the middle of the points' box,
/// as a room's do, or else away from it. `positions` is [points, 3], and is best sorted in space.
std::vector<Normal> estimate_normals(std::span<const float> positions, bool inward,
                                     ThreadPool& pool);

}  // namespace pointmill
