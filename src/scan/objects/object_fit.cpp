#include "scan/objects/object_fit.h"

#include "base/fail.h"
#include "scan/recipe_fit.h"

namespace pointmill {

ObjectRecipe fit_object_recipe(const Program& program, const RecipeData& recipe) {
  const Operation& output = program[program.outputs.front().value];
  check_inputs(program, recipe);
  if (output.rows != cloud_rows) {
    fail(
        "the recipe '{}' is for whole objects, but the model's output '{}' has a row for each "
        "point",
        recipe.name, program.outputs.front().name);
  }
  return sized_object_recipe(recipe, program[program.inputs.front()].channels, output.channels);
}

bool gives_object_scores(const Program& program) {
  const Operation& output = program[program.outputs.front().value];
  return gives_probabilities(program) || output.kind == OpKind::log_softmax ||
         (output.channels > 1 && output.channels % 3 != 0);
}

RecipeData object_preset_for(const Program& program) {
  if (program[program.outputs.front().value].channels == 40) return load_recipe("modelnet40");
  return load_recipe(gives_object_scores(program) ? "classifier" : "values");
}

}  // namespace pointmill
