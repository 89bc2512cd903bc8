#include "cast/export/measure.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "cast/export/translate.h"
#include "interpreter/interpreter.h"

namespace pointmill::exporting {
namespace {

using interpreter::Tensor;

constexpr std::int64_t most_elements = 1 << 27;

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.floats(), [](float value) { return std::isfinite(value); });
}

interpreter::Feeds feeds_of(const Program& program, const Samples& samples, std::int64_t cloud) {
  interpreter::Feeds feeds;
  for (std::size_t index = 0; index < samples.inputs.size(); ++index) {
    const auto& [channels, per_point, holds_cells, values] = samples.inputs[index];
    const std::int64_t rows = per_point ? samples.size_of(cloud) : 1;
    const auto first = values.begin() + (per_point ? samples.first_point(cloud) : cloud) * channels;
    interpreter::Shape shape{1, channels};
    if (per_point) shape.insert(shape.begin() + 1, rows);
    feeds.emplace(
        program[program.inputs[index]].name,
        Tensor(onnx::DataType::float32, shape, std::vector(first, first + rows * channels)));
  }
  return feeds;
}

/// The layer nearest to the first FP16 tensor that is not finite: after a Cast, and else before.
std::optional<Overflow> find_overflow(interpreter::Interpreter& interpreter,
                                      const Translation& translation,
                                      const interpreter::Feeds& feeds) {
  std::optional<Overflow> found;
  std::string layer;
  bool overflowed = false;
  interpreter.run(translation.model, feeds, [&](const interpreter::Event& event) {
    const Tensor& result = event.outputs[0];
    if (found || result.type != onnx::DataType::float16) return;
    if (event.node.is("MatMul")) layer = translation.layer_of.at(event.node.name);
    overflowed = overflowed || !is_finite(result);
    if (overflowed && !event.node.is("Cast")) found = {layer, Precision::fp16};
  });
  return found;
}

}  // namespace

Samples within_memory(const Samples& samples, const Program& program,
                      std::vector<std::string>& notes) {
  std::int64_t most = most_elements;
  for (const Operation& operation : program.operations) {
    if (operation.rows == point_rows) most = std::min(most, most_elements / operation.channels);
  }
  Samples thinned = samples.without_clouds();
  for (std::int64_t cloud = 0; cloud < samples.clouds(); ++cloud) {
    const std::int64_t size = samples.size_of(cloud);
    if (size > 0) thinned.append(samples, cloud, spread(size, most));
  }
  if (thinned.points() < samples.points()) {
    notes.push_back(fmt::format("held-out clouds were thinned to {} points", most));
  }
  return thinned;
}

Trial run_translated(const Program& planned, const Samples& samples, int threads) {
  const Translation translation = translate(planned, plain_signature(planned));
  interpreter::Interpreter interpreter(threads);
  const auto require_run = [](const interpreter::Event& event) {
    if (event.obstacle.empty()) return;
    fail("node '{}' of the export cannot be measured: {}", event.node.name, event.obstacle);
  };
  Trial trial{Outputs(planned.outputs.size())};
  for (std::int64_t cloud = 0; cloud < samples.clouds(); ++cloud) {
    const interpreter::Feeds feeds = feeds_of(planned, samples, cloud);
    const std::vector<Tensor> results = interpreter.run(translation.model, feeds, require_run);
    for (std::size_t index = 0; index < results.size(); ++index) {
      const std::span<const float> values = results[index].floats();
      trial.outputs[index].insert(trial.outputs[index].end(), values.begin(), values.end());
    }
    if (trial.overflow || std::ranges::all_of(results, is_finite)) continue;
    trial.overflow = find_overflow(interpreter, translation, feeds);
  }
  return trial;
}

}  // namespace pointmill::exporting
