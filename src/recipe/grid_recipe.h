#pragma once

// The keys of recipes for voxel models.

#include <string>
#include <vector>

#include "recipe/recipe.h"

namespace pointmill {

class JsonNode;

/// From the keys `centre` and `scale`, which a grid need not have.
Placement parse_placement(const JsonNode& node, bool required);

/// Takes the keys that only a recipe with a `grid` has.
void parse_grid_keys(const JsonNode& root, RecipeData& recipe);

/// What the model is given, and which of that is assumed. Weights show none of it.
std::vector<std::string> state_grid_recipe(const RecipeData& recipe);

}  // namespace pointmill
