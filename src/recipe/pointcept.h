#pragma once

// Recipes for Pointcept's models: from an experiment's config.py, or else assumed.

#include <filesystem>
#include <optional>

#include "recipe/python_config.h"
#include "recipe/recipe.h"

namespace pointmill {

/// What a model shows of itself.
struct ModelShape {
  int inputs = 6;
  int outputs = 13;
  bool per_point = true;
  bool gives_scores = true;
};

/// The config.py beside a checkpoint or one folder up, if it sets Pointcept's `model`.
std::optional<std::filesystem::path> find_pointcept_config(const std::filesystem::path& checkpoint);
PythonValue read_pointcept_config(const std::filesystem::path& file);

/// Follows the transforms of validation, and throws at one that it cannot follow or leave out.
RecipeData recipe_from_config(const std::filesystem::path& file, std::optional<ModelShape> model);

/// What Pointcept's published configs do with a model of that shape.
RecipeData pointcept_preset(const ModelShape& model);

}  // namespace pointmill
