#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/point_table.h"
#include "recipe/object_recipe.h"
#include "scan/voxels/voxel_cloud.h"

namespace pointmill {

/// One object as the model sees it.
struct ObjectCloud {
  VoxelRows rows;  ///< With no cells, unless the recipe has a grid.
  std::int64_t points = 0;
  Origin origin;  ///< In the recipe's frame.
  std::vector<std::string> warnings;
  StepSeconds seconds;
};

/// The objects of a scan: one for each value of its field `cloud`, or else one. Any thread may
/// use it. The recipe must outlive it.
class ObjectFile {
 public:
  ObjectFile(const PointTable& table, const ObjectRecipe& recipe, const FrameOptions& frame);

  const PointTable& table() const { return view_; }
  const std::vector<std::string>& notes() const { return view_.notes; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  double normal_seconds() const { return normal_seconds_; }
  std::size_t size() const { return objects_.size(); }
  /// What follows the file's name in the object's: "/7", or nothing.
  const std::string& suffix(std::size_t object) const { return objects_[object].suffix; }
  /// The most rows that `describe` gives.
  std::int64_t most_rows(std::size_t object) const;

  /// It depends on that object's finite points and the seed alone. Errors name no file or object.
  ObjectCloud describe(std::size_t object, std::uint64_t seed) const;
  /// Turns the model's positions and directions into the scan's own.
  void map_back(const ObjectCloud& cloud, std::span<double> values) const;
  /// What the field holds for all of the object's points. Throws if they differ. NaN for no value.
  double common_value(std::size_t object, const Field& field) const;

 private:
  struct Object {
    std::string suffix;
    std::vector<std::array<std::uint32_t, 2>> runs;  ///< First and end.
    std::int64_t points = 0;
  };

  PointTable prepare(const PointTable& table, const FrameOptions& frame);
  void write_features(Points rows, const Coordinates& sample, ObjectCloud& cloud) const;
  void write_voxels(Points rows, const Coordinates& sample, ObjectCloud& cloud) const;
  void split(const Field& clouds);
  void find_white(double stated);
  std::vector<std::uint32_t> rows_of(std::size_t object) const;
  std::vector<std::uint32_t> finite_rows(std::size_t object) const;

  const ObjectRecipe& recipe_;
  RecipeData settled_;  ///< With the file's range of colour, and its source of normals.
  std::vector<std::string> warnings_;
  double normal_seconds_ = 0;
  PointTable view_;
  Axis up_;
  double unit_;                ///< The scan's, in the recipe's.
  std::vector<Field> fields_;  ///< x, y and z, then one for each feature that has a field.
  std::vector<Object> objects_;
};

}  // namespace pointmill
