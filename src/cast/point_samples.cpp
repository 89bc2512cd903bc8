#include <fmt/core.h>

#include <algorithm>

#include "cast/sample_sources.h"
#include "import/lift.h"
#include "precision/sample_files.h"
#include "scan/recipe_fit.h"

namespace pointmill::casting {
namespace {

using Clouds = pointmill::Samples;
using lifting::Role;

// The search runs every sample about a hundred times.
constexpr std::int64_t most_points = 1 << 16;
constexpr std::int64_t most_samples = 32;

/// `rows` are clouds of equal size.
interpreter::Tensor arrange(const Clouds& clouds, const Clouds::Input& rows,
                            const lifting::Axes& axes, onnx::DataType type) {
  const std::int64_t points = rows.per_point ? clouds.size_of(0) : 1;
  interpreter::Shape shape;
  std::vector<std::int64_t> places{0};
  for (const lifting::Axis& axis : axes) {
    lifting::Factor factor = axis.empty() ? lifting::Factor{Role::copy, 1} : axis.front();
    if (factor.role == Role::point) factor = {Role::point, points, rows.channels};
    if (factor.role == Role::cloud) factor = {Role::cloud, clouds.clouds(), points * rows.channels};
    shape.push_back(factor.size);
    std::vector<std::int64_t> finer;
    for (const std::int64_t place : places) {
      for (std::int64_t i = 0; i < factor.size; ++i) finer.push_back(place + i * factor.stride);
    }
    places = std::move(finer);
  }
  std::vector<float> values(places.size());
  std::ranges::transform(places, values.begin(), [&](std::int64_t at) { return rows.values[at]; });
  return {type, std::move(shape), std::move(values)};
}

Samples lay_out(const onnx::Graph& graph, const Program& program, const lifting::Layout& layout,
                const Clouds& clouds) {
  const std::int64_t batch = layout.clouds.dynamic ? 1 : layout.clouds.size;
  const std::vector<onnx::ValueInfo> inputs = lifting::data_inputs(graph);
  const std::vector<std::int64_t> picks = spread(clouds.clouds(), most_samples * batch);
  Samples samples;
  for (std::int64_t first = 0; first < std::ssize(picks); first += batch) {
    Clouds group = clouds.without_clouds();
    for (std::int64_t i = 0; i < batch; ++i)
      group.append(clouds, picks[(first + i) % picks.size()]);
    group =
        workload_from(group, layout.points.dynamic ? group.size_of(0) : layout.points.size, batch);
    interpreter::Feeds& feeds = samples.feeds.emplace_back();
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      // A program has its points first.
      const auto found = std::ranges::find(program.inputs, inputs[input].name,
                                           [&](ValueId value) { return program[value].name; });
      feeds.emplace(inputs[input].name,
                    arrange(group, group.inputs.at(found - program.inputs.begin()),
                            layout.inputs[input], inputs[input].type));
    }
    if (clouds.has_truth()) samples.truth.push_back(group.truth);
  }
  samples.notes.push_back(fmt::format("{} clouds were drawn from the data", picks.size()));
  return samples;
}

}  // namespace

std::optional<Samples> point_samples(const onnx::Model& model, const CastOptions& options,
                                     std::string& refusal) {
  Program program;
  lifting::Layout layout;
  try {
    std::vector<std::string> about_other_sizes;
    program = lifting::lift(model, about_other_sizes, &layout);
  } catch (const Error& error) {
    refusal = error.what();
    return {};
  }
  const auto find_recipe = [&] {
    RecipeData recipe = options.recipe.empty()
                            ? preset_for(program)
                            : fitted_recipe(load_recipe(options.recipe), program, "");
    check_fit(program, recipe);
    return recipe;
  };
  std::vector<std::string> notes;
  const SampleOptions drawing{find_recipe, !options.recipe.empty(), most_points, options.threads};
  Samples samples = lay_out(model.graph, program, layout,
                            pointmill::read_samples(options.data, program, drawing, notes));
  samples.notes.insert(samples.notes.end(), notes.begin(), notes.end());
  return samples;
}

}  // namespace pointmill::casting
