#include "scan/recipe_fit.h"

#include <map>

#include "base/fail.h"
#include "base/json_node.h"
#include "recipe/pointcept.h"
#include "scan/objects/object_fit.h"

namespace pointmill {
namespace {

ModelShape shape_of_model(const Program& program) {
  const Operation& output = program[program.outputs.front().value];
  return {program[program.inputs.front()].channels, output.channels, output.rows == point_rows,
          output.channels == 40 || gives_object_scores(program)};
}

void require_one_input(const Program& program) {
  if (program.inputs.size() > 1) {
    fail("a recipe cannot fill the model's second input '{}'; use run, which takes every input",
         program[program.inputs[1]].name);
  }
}

RecipeData extended(const RecipeData& changes, const Program& program, const std::string& kept) {
  std::string names = "default";
  std::optional<RecipeData> base;
  if (changes.extends == names) base = default_recipe(program, kept);
  for (const RecipeData& preset : preset_recipes()) {
    if (preset.name == changes.extends) base = fitted_recipe(preset, program, kept);
    names += ", " + preset.name;
  }
  try {
    if (!base) fail("'extends' must be one of: {}", names);
    return extend_recipe(*base, changes);
  } catch (const Error& error) {
    fail("cannot read the recipe '{}': {}", changes.name, error.what());
  }
}

}  // namespace

void check_fit(const Program& program, const RecipeData& recipe) {
  if (is_for_objects(recipe)) return static_cast<void>(fit_object_recipe(program, recipe));
  const Operation& input = program[program.inputs.front()];
  const Operation& output = program[program.outputs.front().value];
  check_inputs(program, recipe);
  if (output.rows != point_rows) {
    fail(
        "the model's output '{}' has a row for each cloud, so it cannot label points as the recipe "
        "'{}' does; see docs/objects.md",
        program.outputs.front().name, recipe.name);
  }
  if (input.channels != std::ssize(recipe.features) ||
      output.channels != std::ssize(recipe.classes)) {
    fail("the recipe '{}' has {} features and {} classes, but the model has {} and {}", recipe.name,
         recipe.features.size(), recipe.classes.size(), input.channels, output.channels);
  }
}

RecipeData preset_for(const Program& program) {
  if (takes_voxels(program)) return pointcept_preset(shape_of_model(program));
  if (program[program.outputs.front().value].rows == cloud_rows) return object_preset_for(program);
  require_one_input(program);
  const int inputs = program[program.inputs.front()].channels;
  const int classes = program[program.outputs.front().value].channels;
  for (const RecipeData& preset : preset_recipes()) {
    if (is_for_objects(preset) || preset.grid) continue;
    if (std::ssize(preset.features) == inputs && std::ssize(preset.classes) == classes) {
      return preset;
    }
  }
  fail(
      "no preset recipe fits a model with {} inputs and {} classes; describe its features, tiling "
      "and classes in a JSON file (see docs/recipes.md), and pass that with --recipe",
      inputs, classes);
}

std::string recipe_beside(const std::filesystem::path& model, const Program& program) try {
  const auto config = takes_voxels(program) ? find_pointcept_config(model) : std::nullopt;
  return config ? recipe_from_config(*config, shape_of_model(program)).json : "";
} catch (const Error& error) {
  // The model runs without a recipe, or with another.
  return fmt::format(R"({{"extends":"default","refusal":{}}})", json_quoted(error.what()));
}

RecipeData default_recipe(const Program& program, const std::string& kept) {
  if (kept.empty()) return preset_for(program);
  RecipeData recipe = stored_recipe(kept);
  if (recipe.extends.empty()) return recipe;
  throw Error(JsonNode::parse(kept, "a recipe", kept.size())["refusal"].text());
}

RecipeData fitted_recipe(const RecipeData& recipe, const Program& program,
                         const std::string& kept) {
  if (!recipe.extends.empty()) return extended(recipe, program, kept);
  if (!takes_voxels(program)) return recipe;
  if (!recipe.config.empty()) return recipe_from_config(recipe.config, shape_of_model(program));
  if (recipe.name == "pointcept") return preset_for(program);
  // These presets then only say what the output means.
  const std::map<std::string, std::string_view> outputs{
      {"classifier", "classes"}, {"position", "positions"}, {"values", "values"}};
  const auto output = outputs.find(recipe.name);
  if (output == outputs.end() || recipe.grid || shape_of_model(program).per_point) return recipe;
  return extended({.name = recipe.name,
                   .json = fmt::format(R"({{"output": "{}"}})", output->second),
                   .extends = "default"},
                  program, kept);
}

bool takes_voxels(const Program& program) {
  if (program.inputs.size() != 2) return false;
  const Operation& cells = program[program.inputs[1]];
  return cells.name == cells_input && cells.channels == 3 && cells.rows == point_rows;
}

bool gives_probabilities(const Program& program) {
  const Operation* last = &program[program.outputs.front().value];
  while (last->kind == OpKind::rounded || last->kind == OpKind::select ||
         (last->kind == OpKind::binary && last->binary == Binary::divide)) {
    last = &program[last->operands.front()];
  }
  return last->kind == OpKind::softmax ||
         (last->kind == OpKind::unary && last->unary == Unary::exp);
}

void check_inputs(const Program& program, const RecipeData& recipe) {
  require_whole(recipe);
  if (takes_voxels(program)) {
    if (recipe.grid) return;
    fail("the model takes voxels, and the recipe '{}' has no grid; see docs/recipes.md",
         recipe.name);
  }
  require_one_input(program);
  if (!recipe.grid) return;
  fail("the recipe '{}' samples on a grid, but the model has no input '{}'; see docs/recipes.md",
       recipe.name, cells_input);
}

}  // namespace pointmill
