#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "formats/point_table.h"
#include "recipe/recipe.h"
#include "scan/chunks.h"
#include "scan/grid.h"
#include "scan/survey.h"

namespace pointmill {

/// A scan's finite points as a recipe sees them: their windows and their features.
class TiledScan {
 public:
  TiledScan(const PointTable& table, const RecipeData& recipe, ThreadPool& pool);

  const Grid& grid() const { return grid_; }
  /// The row in the table of a place in the grid.
  std::uint32_t table_row(std::int64_t place) const { return survey_.rows[grid_.order[place]]; }

  /// Writes the model's input, a row of features for each of the chunk's rows.
  void write_features(const Chunk& chunk, float* features) const;

  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void find_fields(const PointTable& table);
  void settle_colour_range();
  void check_coordinates();
  void check_windows();
  void compute_features(ThreadPool& pool);
  void compute_strip(std::int64_t first, std::int64_t count);

  const RecipeData& recipe_;
  std::vector<Field> fields_;  ///< x, y, z, then those that the features name.
  std::vector<int> field_of_;  ///< For each feature.
  Survey survey_;
  double colour_range_ = 1;
  Grid grid_;
  // By place, so that a window's points are close together in memory.
  std::vector<std::array<double, 2>> positions_;
  std::vector<int> fixed_channels_;  ///< The features that are the same in every window.
  std::vector<float> fixed_features_;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

}  // namespace pointmill
