#pragma once

#include "program/program.h"
#include "recipe/object_recipe.h"

namespace pointmill {

/// Throws unless the model takes the recipe's features alone, and gives each cloud its outputs.
ObjectRecipe fit_object_recipe(const Program& program, const RecipeData& recipe);

/// A guess, from the last operation and the number of outputs.
bool gives_object_scores(const Program& program);

/// For a model whose first output has a row for each cloud. It never takes numbers for a position.
RecipeData object_preset_for(const Program& program);

}  // namespace pointmill
