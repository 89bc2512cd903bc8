#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pointmill/recipe.h"

namespace pointmill {

/// One input channel of the model. Coordinates are measured from the scan's lowest corner.
struct Feature {
  enum class Kind {
    position,  ///< The coordinate on `axis`.
    centred,   ///< The same, from the middle of the window.
    scaled,    ///< The same, over the scan's extent.
    colour,    ///< `field`, from 0 to 1.
    field,     ///< `field`, over `divisor`.
    normal,    ///< `field`; or without one, the estimate's `axis`.
  };
  Kind kind = Kind::position;
  int axis = 0;
  std::string field;
  double divisor = 1;  ///< Only a recipe with a grid has another.
};

/// Where the points of an object or a scene are measured from, and in what unit.
struct Placement {
  /// `footprint` is the middle of the box in x and y. `floor` is that, and the lowest z.
  enum class Centre { mean, bounds, none, floor, footprint, corner };
  enum class Scale { sphere, bounds, none, fixed };
  Centre centre = Centre::none;
  Scale scale = Scale::none;
  double divisor = 1;  ///< For a fixed scale.
};

/// One point for each occupied cell, as a voxel model takes them.
struct GridSampling {
  double size = 1;
  Placement placement;  ///< Of the points that are kept.
  bool fragments = false;
  std::int64_t part = 1'000'000;  ///< The most voxels of a scene that the model sees at once.
};

/// Square windows in x and y, of the scan's full height.
struct Tiling {
  double window = 1;
  double stride = 1;
  double margin = 0;  ///< How far outside a window its points may lie.
  int chunk = 1;      ///< The points in one cloud that the model sees.
};

/// What the scenes that the model learnt from were like. What is unset is not checked.
struct Expectations {
  using Range = std::array<double, 2>;
  std::optional<double> unit;   ///< In metres. The rest of the recipe is in this unit.
  std::optional<Range> height;  ///< Of a room, from floor to ceiling.
  std::optional<Range> size;    ///< Of its sides.
};

struct RecipeData {
  std::string name;
  std::vector<Feature> features;
  Tiling tiling;
  Expectations expects;
  int votes = 1;
  std::optional<double> colour_range;  ///< The stored value of white. Unset, the scan decides.
  std::vector<ClassInfo> classes;
  std::string json;  ///< All of this but the name, without comments or spaces.

  Placement placement;  ///< For objects, and for scenes on a grid.
  std::optional<GridSampling> grid;
  std::array<double, 2> colour{0, 1};  ///< The model's black and white.
  std::vector<std::string> assumed;    ///< The keys that nobody has stated.
  std::vector<std::string> warnings;
  /// If it is set, `json` has only changes to that recipe, and the rest waits for a model.
  std::string extends;
  std::string config;  ///< Pointcept's file, if it was just read from one.
};

/// Errors name the key, but not the recipe.
RecipeData parse_recipe(std::string_view text);

/// `changes` has `extends`. Its keys replace those of `base`, also within `grid` and the like.
RecipeData extend_recipe(const RecipeData& base, const RecipeData& changes);
/// Throws if the recipe still waits for a model.
void require_whole(const RecipeData& recipe);

std::vector<RecipeData> preset_recipes();
/// The names of S3DIS's classes, or else of ModelNet40's.
std::vector<std::string> published_classes(bool of_rooms);

/// The recipe in an engine file. Unless it has a name, it gets that of the preset that it equals,
/// or else "stored".
RecipeData stored_recipe(std::string_view json);

/// Also takes JSON itself, and Pointcept's config.py. A preset's name wins over a file of that
/// name.
RecipeData load_recipe(const std::string& name_or_file);

}  // namespace pointmill
