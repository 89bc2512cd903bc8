#pragma once

#include "program/program.h"
#include "recipe/recipe.h"

namespace pointmill {

/// Throws unless the model takes the recipe's features alone, and gives each point its classes.
void check_fit(const Program& program, const RecipeData& recipe);

}  // namespace pointmill
