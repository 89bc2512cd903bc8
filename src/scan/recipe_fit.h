#pragma once

#include "program/program.h"
#include "recipe/recipe.h"

namespace pointmill {

/// Throws unless the model takes the recipe's features alone, and gives each point its classes.
void check_fit(const Program& program, const RecipeData& recipe);

/// The preset that has as many features and classes as the model.
RecipeData preset_for(const Program& program);

/// Whether the first output has been through a softmax, however that is spelt.
bool gives_probabilities(const Program& program);

/// Throws if the model takes more than the points, which are all that a recipe makes.
void require_one_input(const Program& program);

}  // namespace pointmill
