#pragma once

#include <filesystem>
#include <string>

#include "program/program.h"
#include "recipe/recipe.h"

namespace pointmill {

/// Throws unless the model takes the recipe's features alone, and gives each point its classes.
void check_fit(const Program& program, const RecipeData& recipe);

/// The preset that has as many features and classes as the model.
RecipeData preset_for(const Program& program);

/// As JSON for an engine to keep: the recipe of the Pointcept config that goes with a voxel model's
/// file, or why there is none. Empty if there is no such config.
std::string recipe_beside(const std::filesystem::path& model, const Program& program);

/// `kept` is the JSON of the model's own recipe, or empty for the preset.
RecipeData default_recipe(const Program& program, const std::string& kept);

/// With what it leaves to the model taken from that. Most recipes leave nothing.
RecipeData fitted_recipe(const RecipeData& recipe, const Program& program, const std::string& kept);

/// Whether the model has the points' cells as its second input.
bool takes_voxels(const Program& program);

/// Whether the first output has been through a softmax, however that is spelt.
bool gives_probabilities(const Program& program);

/// Throws unless the model takes just what the recipe makes: the points, and with a grid their
/// cells.
void check_inputs(const Program& program, const RecipeData& recipe);

}  // namespace pointmill
