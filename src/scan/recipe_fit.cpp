#include "scan/recipe_fit.h"

#include "base/fail.h"
#include "scan/objects/object_fit.h"

namespace pointmill {

void check_fit(const Program& program, const RecipeData& recipe) {
  if (is_for_objects(recipe)) return static_cast<void>(fit_object_recipe(program, recipe));
  const Operation& input = program[program.inputs.front()];
  const Operation& output = program[program.outputs.front().value];
  require_one_input(program);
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
  if (program[program.outputs.front().value].rows == cloud_rows) return object_preset_for(program);
  require_one_input(program);
  const int inputs = program[program.inputs.front()].channels;
  const int classes = program[program.outputs.front().value].channels;
  for (const RecipeData& preset : preset_recipes()) {
    if (is_for_objects(preset)) continue;
    if (std::ssize(preset.features) == inputs && std::ssize(preset.classes) == classes) {
      return preset;
    }
  }
  fail(
      "no preset recipe fits a model with {} inputs and {} classes; describe its features, tiling "
      "and classes in a JSON file (see docs/recipes.md), and pass that with --recipe",
      inputs, classes);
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

void require_one_input(const Program& program) {
  if (program.inputs.size() > 1) {
    fail("a recipe cannot fill the model's second input '{}'; use run, which takes every input",
         program[program.inputs[1]].name);
  }
}

}  // namespace pointmill
