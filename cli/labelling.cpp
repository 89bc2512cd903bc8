#include "labelling.h"

#include <fmt/core.h>

#include <filesystem>

#include "console.h"

namespace pointmill::cli {
namespace {

/// Mistakes that are quick to find come before the model is compiled.
std::pair<Engine, Recipe> load_model(const ScanArguments& arguments, const EngineOptions& options) {
  for (const std::string& file : arguments.scans) {
    if (!Scan::recognises(file)) Scan::read(file);  // Throws the reason.
  }
  if (!arguments.recipe.empty()) {
    const Recipe recipe = Recipe::load(arguments.recipe);
    return {load_engine(arguments.model, options), recipe};
  }
  const Engine engine = load_engine(arguments.model, options);
  const Recipe recipe = Recipe::default_for(engine);
  tell("note",
       fmt::format("taking the recipe '{}' for a model with {} inputs and {} classes; "
                   "--recipe chooses another",
                   recipe.name(), engine.inputs().front().channels, recipe.classes().size()));
  return {engine, recipe};
}

}  // namespace

Labelling::Labelling(const ScanArguments& arguments, const SharedFlags& flags)
    : arguments_(arguments), model_(load_model(arguments, flags.engine)) {}

Labels Labelling::label(const Scan& scan, std::size_t index) const {
  const std::string& file = arguments_.scans[index];
  const std::size_t count = arguments_.scans.size();
  const std::string position = count > 1 ? fmt::format("{}/{} ", index + 1, count) : "";
  Labels labels;
  {
    ProgressBar bar(position + std::filesystem::path(file).filename().string());
    labels = label_scan(engine(), recipe(), scan,
                        {arguments_.seed, [&](double fraction) { bar.show(fraction); }});
  }
  tell_each("note: " + file, labels.notes);
  tell_each("warning: " + file, labels.warnings);
  return labels;
}

void Labelling::print_json(Json::Members results) const {
  results.insert(results.end(), {{"recipe", recipe().name()},
                                 {"seed", arguments_.seed},
                                 {"device", to_string(engine().device())},
                                 {"precision", to_string(engine().precision())}});
  Json::object(results).print();
}

}  // namespace pointmill::cli
