#include "study/layers.h"

#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"
#include "engine/build.h"
#include "numerics/scales.h"
#include "precision/judge.h"
#include "program/passes/passes.h"
#include "program/simulate.h"
#include "study/structure.h"

namespace pointmill::studies {
namespace {

bool has_linear(const Program& program, const std::string& node) {
  return std::ranges::any_of(program.operations, [&](const Operation& operation) {
    return operation.kind == OpKind::linear && operation.name == node;
  });
}

void mark_inactive(const Program& program, std::vector<Layer>& layers) {
  const Rewritten dropped = drop_decayed_layers(program);
  const Program left = fold_constants(drop_unused(dropped.program).program).program;
  for (Layer& layer : layers) {
    if (has_linear(left, layer.node)) {
      if (layer.dead_inputs == layer.inputs)
        layer.inactive = "its input was 0 all through calibration";
    } else if (std::ranges::count(dropped.changed, layer.node) > 0) {
      layer.inactive = "its weights have decayed to nothing";
    } else {
      layer.inactive = "a decayed layer cuts it off from the input or from the outputs";
    }
  }
}

/// One of the ways to round a layer.
struct Rounding {
  const Program& program;
  const Plan& plan;
  Precision precision;
  Quantization options;
};

std::optional<Program> rounded_alone(const Rounding& rounding, const std::string& node) {
  if (!has_linear(rounding.program, node)) return std::nullopt;
  Plan plan = rounding.plan;
  for (PlannedLayer& layer : plan) {
    if (layer.is_linear && layer.node == node) layer.precision = rounding.precision;
  }
  return simulated(apply_plan(rounding.program, plan, rounding.options));
}

}  // namespace

std::vector<Layer> describe_layers(const Subject& subject) {
  const Program& program = subject.unrewritten;
  const std::vector<Part> parts = find_parts(program);
  const std::vector<ValueId> products = products_of(program);
  std::vector<Layer> layers;
  for (std::size_t i = 0; i < products.size(); ++i) {
    const PlannedLayer& planned = subject.published[i];
    if (!planned.is_linear || std::ranges::count(layers, planned.node, &Layer::node) > 0) continue;
    Layer& layer = layers.emplace_back(Layer{planned.node, parts[products[i]], planned.per_point,
                                             planned.inputs, planned.outputs});
    layer.largest_weight = finite_range(program[products[i]].weights.span());
    layer.largest_input = std::ranges::max(planned.calibration.range);
    layer.dead_inputs = subject.dead_inputs[i];
    for (const PlannedLayer& part : subject.searched) {
      if (part.node == layer.node) layer.searched.push_back(part.precision);
    }
  }
  mark_inactive(program, layers);
  return layers;
}

void measure_sensitivity(const Subject& subject, const Samples& probe, Findings& findings,
                         const Progress& progress) {
  const std::array<Rounding, sensitivity_ids.size()> roundings{{
      {subject.unrewritten, subject.published, Precision::fp8, published_recipe},
      {subject.rewritten, subject.calibrated.front(), Precision::fp8},
      {subject.rewritten, subject.calibrated.front(), Precision::int8},
  }};
  ThreadPool pool(resolve_threads(subject.engine.threads));
  const Outputs fp32 = run_on_cpu(subject.rewritten, probe, pool.threads());
  // Rounding and packing the weights take one thread, so each run has its own.
  const auto run = [&](std::int64_t job) {
    Layer& layer = findings.layers[job / roundings.size()];
    const std::size_t way = job % roundings.size();
    if (const auto program = rounded_alone(roundings[way], layer.node)) {
      layer.alone[way] =
          compare(*program, probe, run_on_cpu(*program, probe, 1), fp32, findings.classes);
    }
  };
  const std::int64_t jobs = std::ssize(findings.layers) * std::ssize(roundings);
  const std::int64_t batch = std::int64_t{4} * pool.threads();
  for (std::int64_t first = 0; first < jobs; first += batch) {
    progress(static_cast<double>(first) / static_cast<double>(jobs));
    pool.for_each(std::min(batch, jobs - first),
                  [&](std::int64_t index, int /*thread*/) { run(first + index); });
  }
  progress(1);
}

}  // namespace pointmill::studies
