#include "scan/objects/object_fit.h"

#include "base/fail.h"
#include "scan/recipe_fit.h"

namespace pointmill {

ObjectRecipe fit_object_recipe(const Program& program, const RecipeData& recipe) {
  const Operation& output = program[program.outputs.front().value];
  require_one_input(program);
  if (output.rows != cloud_rows) {
    fail(
        "the recipe '{}' is for whole objects, but the model's output '{}' has a row for each "
        "point",
        recipe.name, program.outputs.front().name);
  }
  return sized_object_recipe(recipe, program[program.inputs.front()].channels, output.channels);
}

RecipeData object_preset_for(const Program& program) {
  const Operation& output = program[program.outputs.front().value];
  const int numbers = output.channels;
  const bool are_scores = gives_probabilities(program) || output.kind == OpKind::log_softmax ||
                          (numbers > 1 && numbers % 3 != 0);
  return load_recipe(numbers == 40 ? "modelnet40" : (are_scores ? "classifier" : "values"));
}

}  // namespace pointmill
