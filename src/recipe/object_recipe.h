#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pointmill/objects.h"
#include "recipe/recipe.h"

namespace pointmill {

class JsonNode;

/// How a whole object becomes one cloud for the model, and what the model's row for it means.
struct ObjectRecipe {
  enum class Sample { all, random, first, farthest };
  enum class Fewer { keep, repeat, refuse };

  RecipeData base;
  Sample sample = Sample::all;
  int points = 0;
  Fewer fewer = Fewer::keep;
  bool measures_sample = false;  ///< Whether centre and scale come after sampling.
  std::vector<ObjectOutput> outputs;
  /// In place of `outputs`: as many of these as the model has.
  std::optional<ObjectOutput::Kind> unnamed;
  std::vector<std::string> notes;  ///< What was taken from the model.

  bool classifies() const {
    return (unnamed ? *unnamed : outputs.front().kind) == ObjectOutput::Kind::class_score;
  }
};

/// Such a recipe has no tiling.
inline bool is_for_objects(const RecipeData& recipe) { return recipe.tiling.chunk == 0; }
/// Whether the model's first output is scores, for points or for objects.
bool has_classes(const RecipeData& recipe);

inline int width_of(ObjectOutput::Kind kind) {
  return kind == ObjectOutput::Kind::position || kind == ObjectOutput::Kind::direction ? 3 : 1;
}

/// `base` has what all recipes have.
ObjectRecipe parse_object_recipe(const JsonNode& root, RecipeData base);

/// With what it leaves open taken from a model of these widths. Throws if it does not fit them.
ObjectRecipe sized_object_recipe(const RecipeData& recipe, int inputs, int outputs);

}  // namespace pointmill
