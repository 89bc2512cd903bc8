#include "pointmill/recipe.h"

#include "api/scan_access.h"
#include "engine/file.h"
#include "formats/engine_envelope.h"
#include "import/import.h"
#include "pointmill/engine.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

Blueprint blueprint_of(const std::filesystem::path& model) {
  if (is_engine_file(model)) return read_engine_file(model);
  Blueprint blueprint{import_model(model)};
  blueprint.recipe = recipe_beside(find_model_file(model), blueprint.program);
  return blueprint;
}

Recipe recipe_for(const Blueprint& model) {
  return detail::ScanAccess::wrap<Recipe>(default_recipe(model.program, model.recipe));
}

Recipe recipe_for(const Blueprint& model, const RecipeData& given) {
  return detail::ScanAccess::wrap<Recipe>(fitted_recipe(given, model.program, model.recipe));
}

}  // namespace

Recipe Recipe::load(const std::string& name_or_file) {
  return detail::ScanAccess::wrap<Recipe>(load_recipe(name_or_file));
}

Recipe Recipe::default_for(const Engine& engine) {
  return recipe_for(detail::Access::state(engine));
}

Recipe Recipe::default_for(const std::filesystem::path& model) {
  return recipe_for(blueprint_of(model));
}

Recipe Recipe::fitted_to(const Engine& engine) const {
  return recipe_for(detail::Access::state(engine), *data_);
}

Recipe Recipe::fitted_to(const std::filesystem::path& model) const {
  const bool is_open = !data_->extends.empty() || !data_->config.empty() || name() == "pointcept";
  return is_open ? recipe_for(blueprint_of(model), *data_) : *this;
}

const std::string& Recipe::name() const { return data_->name; }

const std::vector<ClassInfo>& Recipe::classes() const { return data_->classes; }

}  // namespace pointmill
