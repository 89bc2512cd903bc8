#include "pointmill/build.h"

#include <future>
#include <utility>

#include "api/planning.h"
#include "base/atomic_file.h"
#include "families/network_state.h"
#include "precision/apply.h"
#include "program/adopt.h"
#include "program/precision.h"

namespace pointmill {

namespace {

Built build_from(const std::function<Source()>& read, const BuildOptions& options) {
  const bool has_data = !options.data.files.empty();
  if (!has_data) check_without_data(options);
  std::vector<std::string> device_notes;
  // A GPU starts while the model is read.
  std::future<Device> device =
      std::async([&] { return resolve_device(options.engine.device, device_notes); });
  Source source = read();
  const Program program = source.program;
  std::optional<RecipeData> recipe = recipe_to_build_with(source, options);
  Found found{starting_plan(program, options)};
  BuildOptions resolved = options;
  EngineOptions& engine = resolved.engine;
  engine.device = device.get();

  if (is_quantized(program)) {
    refuse_planning(options, "it is quantised");
    source.program = quantized_for(program, engine, source.import_notes);
    if (recipe) source.recipe = recipe->json;
    Built built{compile_engine(std::move(source), engine, std::move(device_notes))};
    built.layers = layers_of(detail::Access::state(built.engine).program, "the model is quantised");
    return built;
  }
  if (has_data) {
    check_search({engine, options.budget, false, options.points, options.clouds});
    const auto search = [&](Plan plan, const Samples& held_out, const SearchOptions& own) {
      return search_plan(program, std::move(plan), held_out, own);
    };
    found = search_with_data(program, found.plan, resolved, recipe, search);
  } else {
    fill_without_data(found.plan, engine, !options.plan.empty());
    found.layers = report_layers(found.plan);
  }

  source.program = apply_plan(program, found.plan);
  source.plan = plan_to_json(found.plan, false);
  if (recipe) source.recipe = recipe->json;
  if (is_8_bit(engine.precision)) engine.precision = Precision::automatic;
  return {compile_engine(std::move(source), engine, std::move(device_notes)),
          plan_to_json(found.plan, true), std::move(found.layers),
          has_data ? std::optional(found.report) : std::nullopt, std::move(found.notes)};
}

}  // namespace

Built build(const std::filesystem::path& model, const BuildOptions& options) {
  return build_from([&] { return read_source(model, options.engine); }, options);
}

Built build(const Network& network, const BuildOptions& options) {
  return build_from(
      [&] {
        const detail::NetworkState& state = detail::NetworkAccess::state(network);
        Source source = source_of(state.finish(), options.engine);
        source.import_notes = state.checkpoint->notes;
        return source;
      },
      options);
}

void save_plan(const std::filesystem::path& path, const Built& built) {
  if (built.plan.empty()) throw Error("a quantised model has no plan to save");
  AtomicFile file(path);
  file.write(built.plan);
  file.commit();
}

}  // namespace pointmill
