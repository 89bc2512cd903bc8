#pragma once

#include <string>
#include <vector>

#include "batch/voxel_groups.h"
#include "batch/voxel_keys.h"
#include "formats/point_table.h"
#include "pointmill/step_seconds.h"
#include "scan/placement.h"
#include "scan/voxels/normals.h"

namespace pointmill {

constexpr std::int64_t highest_model_cell = voxel_keys::most_cells - 1;

/// A voxel model's two inputs, for any number of clouds.
struct VoxelRows {
  std::vector<float> features;
  std::vector<float> cells;
};

/// A scene or an object on the recipe's grid. The table, the rows and the recipe, whose range of
/// colour is settled, must outlive it. Errors name no file.
class VoxelCloud {
 public:
  /// `points` are those of `rows`: at least one, and all finite.
  VoxelCloud(const PointTable& table, Points rows, const Coordinates& points, const Origin& origin,
             const RecipeData& recipe, ThreadPool& pool);
  /// The most memory that it takes for a point, with its `Coordinates`.
  static std::int64_t point_bytes(const RecipeData& recipe);

  /// Its points are counted among the rows.
  const VoxelGroups& groups() const { return groups_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  const StepSeconds& seconds() const { return seconds_; }

  /// Adds one cloud, with the point whose `turn` it is for each of `voxels`. Returns where the
  /// model's coordinates are measured from, in the table's frame.
  Origin append(std::span<const std::uint32_t> voxels, std::uint32_t turn, VoxelRows& batch,
                ThreadPool& pool) const;

 private:
  void check_reach(float reach) const;
  void check_grid();
  void check_intensity();
  bool is_alone(const GridCell& cell) const;
  void write_cells(std::span<const std::uint32_t> voxels, float* cells) const;

  const PointTable& table_;
  Points rows_;
  const RecipeData& recipe_;
  Origin origin_;
  std::vector<float> positions_;  ///< [points, 3], from the origin.
  VoxelGroups groups_;
  std::vector<Normal> normals_;  ///< For each voxel, if they are estimated.
  std::vector<std::string> warnings_;
  StepSeconds seconds_;
};

}  // namespace pointmill
