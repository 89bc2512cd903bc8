#include "pointmill/build.h"

#include <cmath>
#include <future>
#include <utility>

#include "api/scan_access.h"
#include "base/atomic_file.h"
#include "engine/build.h"
#include "formats/read_file.h"
#include "import/import.h"
#include "precision/apply.h"
#include "precision/sample_files.h"
#include "precision/search.h"
#include "program/passes/passes.h"
#include "program/precision.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

constexpr double calibration_share = 0.25;  // Of the time, for the progress bar.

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

// Sets the default recipe if there is a scan and no other.
Found search_with_data(const std::filesystem::path& model, const Program& program,
                       const Plan& given, const BuildOptions& options, const EngineOptions& engine,
                       std::optional<RecipeData>& recipe) {
  const Progress progress = options.progress ? options.progress : [](double /*done*/) {};
  SearchOptions search{engine, options.budget, false, options.points, options.clouds};
  search.progress = [&](double done) { progress(std::lerp(calibration_share, 1.0, done)); };
  check_search(search);
  const auto find_recipe = [&] {
    if (!recipe) recipe = detail::ScanAccess::data(Recipe::default_for(model));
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
  search.classes = recipe.has_value();
  Found found = search_plan(program, std::move(plan), sets.held_out, search);
  found.report.calibration_clouds = sets.calibration.clouds();
  found.notes.insert(found.notes.begin(), sets.notes.begin(), sets.notes.end());
  return found;
}

}  // namespace

Built build(const std::filesystem::path& model, const BuildOptions& options) {
  const bool has_data = !options.data.files.empty();
  if (!has_data) check_without_data(options);
  std::vector<std::string> device_notes;
  // A GPU starts while the model is read.
  std::future<Device> device =
      std::async([&] { return resolve_device(options.engine.device, device_notes); });
  Blueprint blueprint{.forced = options.engine.precision != Precision::automatic};
  const Program program =
      optimize(import_model(model, &blueprint.import_notes), options.engine.skipped_passes).program;
  std::optional<RecipeData> recipe;
  if (!options.recipe.empty()) check_fit(program, recipe.emplace(load_recipe(options.recipe)));
  Found found{starting_plan(program, options)};
  EngineOptions engine = options.engine;
  engine.device = device.get();

  if (has_data) {
    found = search_with_data(model, program, found.plan, options, engine, recipe);
  } else {
    fill_without_data(found.plan, engine, !options.plan.empty());
    found.layers = report_layers(found.plan);
  }

  blueprint.program = apply_plan(program, found.plan);
  blueprint.plan = plan_to_json(found.plan, false);
  if (recipe) blueprint.recipe = recipe->json;
  if (is_8_bit(engine.precision)) engine.precision = Precision::automatic;
  return {compile_engine(std::move(blueprint), engine, std::move(device_notes)),
          plan_to_json(found.plan, true), std::move(found.layers),
          has_data ? std::optional(found.report) : std::nullopt, std::move(found.notes)};
}

void save_plan(const std::filesystem::path& path, const Built& built) {
  AtomicFile file(path);
  file.write(built.plan);
  file.commit();
}

}  // namespace pointmill
