#include "engine/call.h"

#include <algorithm>

#include "base/fail.h"
#include "batch/offset.h"

namespace pointmill {
namespace {

std::int64_t rows_of(const Port& port, const Call& call) {
  return port.per_point ? call.points : call.clouds;
}

void check_size(const char* role, const Port& port, const Call& call, std::size_t size) {
  const std::int64_t rows = rows_of(port, call);
  if (static_cast<std::int64_t>(size) == rows * port.channels) return;
  fail("{} '{}' has {} values; it needs [{}, {}], a row for each {}", role, port.name, size, rows,
       port.channels, port.per_point ? "point" : "cloud");
}

std::string other_input_names(const std::vector<Port>& ports) {
  std::string names;
  for (const Port& port : std::span(ports).subspan(1)) {
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", port.name);
  }
  return names.empty() ? "nothing" : names;
}

}  // namespace

void check_batch_size(std::int64_t points, std::int64_t clouds) {
  if (points < 0 || points > max_points || clouds < 0 || clouds > max_clouds) {
    fail("a batch holds 0 to {} points and 0 to {} clouds, not {} and {}; split it", max_points,
         max_clouds, points, clouds);
  }
}

detail::ContextState::ContextState(const Engine& shared_engine)
    : engine(shared_engine),
      runner(Access::state(engine).executable->make_runner()),
      inputs_(engine.inputs().size()),
      outputs_(engine.outputs().size()) {}

Call detail::ContextState::bind_inputs(const BatchView& batch) {
  const std::vector<Port>& ports = engine.inputs();
  if (batch.points.size() % ports[0].channels != 0) {
    fail("the points have {} values, which is no whole number of rows of the model's {} channels",
         batch.points.size(), ports[0].channels);
  }
  const Call call{std::ssize(batch.points) / ports[0].channels, std::ssize(batch.offset),
                  batch.offset.data(), inputs_, outputs_};
  check_batch_size(call.points, call.clouds);
  if (call.clouds == 0) check_offset({}, call.points);
  for (const BatchView::Input& input : batch.inputs) {
    if (std::ranges::find(ports.begin() + 1, ports.end(), input.name, &Port::name) == ports.end()) {
      fail("the model has no input '{}'; besides the points it takes {}", input.name,
           other_input_names(ports));
    }
    if (std::ranges::count(batch.inputs, input.name, &BatchView::Input::name) > 1) {
      fail("input '{}' is given twice; give it once", input.name);
    }
  }
  inputs_[0] = batch.points.data();
  for (std::size_t i = 1; i < ports.size(); ++i) {
    const auto given = std::ranges::find(batch.inputs, ports[i].name, &BatchView::Input::name);
    if (given == batch.inputs.end()) {
      fail("the model also needs input '{}', with {} values for each {}", ports[i].name,
           ports[i].channels, ports[i].per_point ? "point" : "cloud");
    }
    check_size("input", ports[i], call, given->values.size());
    inputs_[i] = given->values.data();
  }
  return call;
}

Call detail::ContextState::make_call(const BatchView& batch,
                                     std::span<const std::span<float>> output_arrays) {
  const Call call = bind_inputs(batch);
  const std::vector<Port>& ports = engine.outputs();
  if (output_arrays.size() > ports.size()) {
    fail("{} output arrays were given, but the model has {} outputs", output_arrays.size(),
         ports.size());
  }
  std::ranges::fill(outputs_, nullptr);
  for (std::size_t i = 0; i < output_arrays.size(); ++i) {
    if (output_arrays[i].empty()) continue;
    check_size("output", ports[i], call, output_arrays[i].size());
    outputs_[i] = output_arrays[i].data();
  }
  return call;
}

Call detail::ContextState::make_call(const BatchView& batch, Result& result) {
  const Call call = bind_inputs(batch);
  result.outputs.resize(outputs_.size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Port& port = engine.outputs()[i];
    result.outputs[i].resize(rows_of(port, call) * port.channels);
    outputs_[i] = result.outputs[i].data();
  }
  return call;
}

std::string name_clouds(std::int64_t first, std::int64_t count) {
  return count == 1 ? fmt::format("cloud {}", first)
                    : fmt::format("cloud {} (and {} more)", first, count - 1);
}

std::vector<std::string> warnings_for(const Faults& faults) {
  if (faults.non_finite_clouds == 0) return {};
  return {fmt::format(
      "{} has NaN or infinity in its input, so its results are NaN; remove those points",
      name_clouds(faults.first_non_finite_cloud, faults.non_finite_clouds))};
}

}  // namespace pointmill
