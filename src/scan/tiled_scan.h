#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "batch/draw.h"
#include "formats/point_table.h"
#include "pointmill/label.h"
#include "recipe/recipe.h"
#include "scan/grid.h"
#include "scan/label_store.h"
#include "scan/survey.h"
#include "scan/voxels/voxel_cloud.h"

namespace pointmill {

/// In x and y, from the scan's lowest corner.
using Position = std::array<double, 2>;

/// A scan as a recipe sees it: its finite points, where windows lie, and how fields become
/// features. The table and the recipe must outlive it. FramedScan readies both.
class TiledScan {
 public:
  static constexpr const char* remedy_for_size =
      "leave stray points out with --trim, and check --units";

  /// A survey of this table spares a pass over it, if it is of the fields that the recipe reads.
  TiledScan(const PointTable& table, const RecipeData& recipe, ThreadPool& pool,
            const Survey& known = {});

  const PointTable& table() const { return table_; }
  const RecipeData& recipe() const { return recipe_; }
  /// x, y, z, then those that the features name.
  const std::vector<Field>& fields() const { return fields_; }
  /// The row in the table of each finite point. If there is none, there are no axes either.
  std::span<const std::uint32_t> rows() const { return finite_.rows; }
  const std::array<draw::Axis, 2>& axes() const { return axes_; }
  Position centre_of(const Window& window) const;
  /// In place of windows, if the recipe has a grid and there is a finite point.
  const std::optional<VoxelCloud>& voxels() const { return voxels_; }

  /// For each feature, the axis on which it is measured from the middle of the window, or -1 if it
  /// is the same in every window.
  const std::vector<int>& centred_axes() const { return centred_axes_; }
  /// For each feature. Those that are centred have no use for theirs.
  const std::vector<draw::Reading>& readings() const { return readings_; }

  const std::vector<std::string>& warnings() const { return warnings_; }
  LabelShape label_shape(const LabelOptions& options) const {
    return {table_.size, recipe_.classes.size(), options.entropy, options.probabilities};
  }
  /// With no prediction for any point.
  LabelStore blank_labels(const LabelOptions& options) const;
  /// Returns the warnings that the occupied windows give cause for. Throws if they are absurd.
  std::vector<std::string> check_windows(std::span<const Window> windows) const;
  /// Throws an error that names the scan.
  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  void find_fields();
  void scale_readings();
  void check_coordinates();
  void lay_out_axes();
  void sample_grid(ThreadPool& pool);

  const PointTable& table_;
  const RecipeData& recipe_;
  std::vector<Field> fields_;
  std::vector<draw::Reading> readings_;
  std::vector<int> centred_axes_;
  Survey survey_;
  FiniteRows finite_;
  std::array<draw::Axis, 2> axes_{};
  std::optional<VoxelCloud> voxels_;
  std::vector<std::string> warnings_;
};

}  // namespace pointmill
