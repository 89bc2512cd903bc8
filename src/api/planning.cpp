#include "api/planning.h"

#include <cmath>
#include <utility>

#include "api/scan_access.h"
#include "formats/read_file.h"
#include "import/import.h"
#include "precision/sample_files.h"
#include "program/adopt.h"
#include "program/analysis.h"
#include "program/passes/passes.h"
#include "program/precision.h"
#include "recipe/object_recipe.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

constexpr double calibration_share = 0.25;  // Of the time, for the progress bar.

}  // namespace

Source source_of(const Program& program, const EngineOptions& options) {
  Source source;
  source.program = optimize(program, options.skipped_passes).program;
  source.forced = options.precision != Precision::automatic;
  source.before = multiply_adds(program);
  return source;
}

Source read_source(const std::filesystem::path& model, const EngineOptions& options) {
  std::vector<std::string> notes;
  std::string signature;
  Source source = source_of(import_model(model, &notes, &signature), options);
  source.import_notes = std::move(notes);
  source.signature = std::move(signature);
  source.recipe = recipe_beside(find_model_file(model), source.program);
  return source;
}

std::optional<RecipeData> recipe_to_build_with(const Source& source, const BuildOptions& options) {
  std::optional<RecipeData> recipe;
  if (!options.recipe.empty()) {
    recipe = fitted_recipe(load_recipe(options.recipe), source.program, source.recipe);
  } else if (!source.recipe.empty() && !options.data.files.empty() && options.data.inputs.empty()) {
    recipe = default_recipe(source.program, source.recipe);
  }
  if (recipe) check_fit(source.program, *recipe);
  return recipe;
}

Program quantized_for(const Program& program, const EngineOptions& options,
                      std::vector<std::string>& notes) {
  const bool is_free = options.precision == Precision::automatic;
  return adopt_quantization(
      program, is_free ? precisions_of(options.device) : std::vector<Precision>(), notes);
}

void refuse_planning(const BuildOptions& options, const std::string& because) {
  if (options.data.files.empty() && options.plan.empty() && options.pins.empty()) return;
  fail(
      "the model's precisions are chosen, since {}; calibration, plans and pins need the FP32 ONNX "
      "model",
      because);
}

void check_without_data(const BuildOptions& options) {
  const Budget& budget = options.budget;
  if (budget.min_agreement || budget.max_accuracy_drop || budget.max_error || options.points != 0 ||
      options.clouds != 0) {
    fail("a budget or a workload needs data to search with; give some with --calibrate");
  }
}

Plan starting_plan(const Program& program, const BuildOptions& options) {
  // With data the plan is calibrated and judged anew, so it may come from before a retraining.
  const auto parse = [&](const auto& file) {
    return parse_plan(file->bytes(), program, !options.data.files.empty());
  };
  Plan plan = options.plan.empty() ? empty_plan(program) : read_file(options.plan, parse);
  apply_pins(plan, options.pins);
  for (PlannedLayer& layer : plan) {
    if (layer.precision == Precision::automatic) layer.reason.clear();
  }
  return plan;
}

void fill_without_data(Plan& plan, const EngineOptions& options, bool has_plan) {
  // With a plan, the precision is for the layers that it leaves open, or else must describe it.
  const auto has = [&](Precision precision) {
    return std::ranges::count(plan, precision, &PlannedLayer::precision);
  };
  const bool fits = is_8_bit(options.precision) ? has(options.precision) > 0
                                                : has(Precision::automatic) > 0 ||
                                                      has(options.precision) == std::ssize(plan);
  if (has_plan && options.precision != Precision::automatic && !fits) {
    fail(
        "the plan gives its layers other precisions than {}; leave the precision at auto, or "
        "change them with --pin",
        to_string(options.precision));
  }
  const bool asked =
      options.precision != Precision::automatic && !(has_plan && is_8_bit(options.precision));
  for (PlannedLayer& layer : plan) {
    if (layer.precision != Precision::automatic) continue;
    const bool only_fp32 = !layer.is_linear && options.device.kind == DeviceKind::cpu;
    layer.precision = asked && !only_fp32 ? options.precision : default_precision(options.device);
    layer.reason = asked && !only_fp32 ? "asked for" : "the device's default";
  }
}

Found search_with_data(const Program& program, const Plan& given, const BuildOptions& options,
                       std::optional<RecipeData>& recipe, const Searcher& searcher) {
  const EngineOptions& engine = options.engine;
  const Progress progress = options.progress ? options.progress : [](double /*done*/) {};
  SearchOptions search{engine, options.budget, false, options.points, options.clouds};
  search.progress = [&](double done) { progress(std::lerp(calibration_share, 1.0, done)); };
  resolve_budget(options.budget, false);
  const auto find_recipe = [&] {
    if (!recipe) recipe = preset_for(program);
    check_fit(program, *recipe);
    return *recipe;
  };
  const SampleSets sets = read_sample_sets(
      options.data, program,
      {.recipe = find_recipe, .recipe_named = recipe.has_value(), .threads = engine.threads});
  const Statistics statistics = gather_statistics(
      program, sets.calibration, engine.threads,
      [&](double done) { progress(calibration_share * done); },
      options.method == CalibrationMethod::max ? Detail::largest : Detail::histograms);
  Plan plan = calibrated_plan(
      program, statistics,
      {options.method, is_8_bit(engine.precision) ? engine.precision : Precision::int8});
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    plan[layer].precision = given[layer].precision;
    plan[layer].reason = given[layer].reason;
  }
  search.classes = recipe && has_classes(*recipe);
  Found found = searcher(std::move(plan), sets.held_out, search);
  found.report.calibration_clouds = sets.calibration.clouds();
  found.notes.insert(found.notes.begin(), sets.notes.begin(), sets.notes.end());
  return found;
}

std::vector<LayerReport> layers_of(const Program& planned, const std::string& reason) {
  Plan plan = empty_plan(planned);
  const std::vector<ValueId> products = products_of(planned);
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    plan[layer].precision = planned[products[layer]].precision;
    plan[layer].reason = reason;
  }
  return report_layers(plan);
}

}  // namespace pointmill
