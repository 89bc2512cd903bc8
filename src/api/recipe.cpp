#include "pointmill/recipe.h"

#include "api/scan_access.h"
#include "base/fail.h"
#include "engine/file.h"
#include "formats/engine_envelope.h"
#include "import/import.h"
#include "pointmill/engine.h"

namespace pointmill {
namespace {

Recipe preset_for(int inputs, int classes) {
  for (RecipeData& preset : preset_recipes()) {
    if (std::ssize(preset.features) == inputs && std::ssize(preset.classes) == classes) {
      return detail::ScanAccess::wrap<Recipe>(std::move(preset));
    }
  }
  fail(
      "no preset recipe fits a model with {} inputs and {} classes; describe its features, tiling "
      "and classes in a JSON file (see docs/recipes.md), and pass that with --recipe",
      inputs, classes);
}

Recipe recipe_for(const Blueprint& model) {
  if (!model.recipe.empty()) return detail::ScanAccess::wrap<Recipe>(stored_recipe(model.recipe));
  const Program& program = model.program;
  return preset_for(program[program.inputs.front()].channels,
                    program[program.outputs.front().value].channels);
}

}  // namespace

Recipe Recipe::load(const std::string& name_or_file) {
  return detail::ScanAccess::wrap<Recipe>(load_recipe(name_or_file));
}

Recipe Recipe::default_for(const Engine& engine) {
  return recipe_for(detail::Access::state(engine));
}

Recipe Recipe::default_for(const std::filesystem::path& model) {
  if (is_engine_file(model)) return recipe_for(read_engine_file(model));
  return recipe_for({import_model(model)});
}

const std::string& Recipe::name() const { return data_->name; }

const std::vector<ClassInfo>& Recipe::classes() const { return data_->classes; }

}  // namespace pointmill
