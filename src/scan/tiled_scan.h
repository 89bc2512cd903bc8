#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "formats/point_table.h"
#include "recipe/recipe.h"
#include "scan/grid.h"
#include "scan/survey.h"

namespace pointmill {

/// In x and y, from the scan's lowest corner.
using Position = std::array<double, 2>;

/// A scan's finite points as a recipe sees them: their windows and their features. The table and
/// the recipe must outlive it.
class TiledScan {
 public:
  TiledScan(const PointTable& table, const RecipeData& recipe, ThreadPool& pool);

  const PointTable& table() const { return table_; }
  const RecipeData& recipe() const { return recipe_; }
  const Grid& grid() const { return grid_; }
  /// The row in the table of a place in the grid.
  std::uint32_t table_row(std::int64_t place) const { return survey_.rows[grid_.order[place]]; }

  /// For each feature, the axis on which it is measured from the middle of the window, or -1 if it
  /// is the same in every window.
  const std::vector<int>& centred_axes() const { return centred_axes_; }
  Position centre_of(const Window& window) const;

  /// Writes a position and a row of features for each place. Centred features are left alone.
  void describe(Places places, Position* positions, float* features, ThreadPool& pool) const;

  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void find_fields();
  void settle_colour_range();
  void check_coordinates();
  void check_windows();
  void describe_strip(std::int64_t first, std::int64_t count, Position* positions,
                      float* features) const;

  const PointTable& table_;
  const RecipeData& recipe_;
  std::vector<Field> fields_;  ///< x, y, z, then those that the features name.
  std::vector<int> field_of_;  ///< For each feature.
  std::vector<int> centred_axes_;
  Survey survey_;
  double colour_range_ = 1;
  Grid grid_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

}  // namespace pointmill
