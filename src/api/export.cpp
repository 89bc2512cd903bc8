#include "pointmill/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "api/planning.h"
#include "base/fail.h"
#include "cast/export/measure.h"
#include "cast/export/ports.h"
#include "cast/export/translate.h"
#include "cast/export/value_types.h"
#include "cast/tensorrt_rules.h"
#include "engine/file.h"
#include "formats/checkpoint/checkpoint.h"
#include "formats/engine_envelope.h"
#include "import/import.h"
#include "onnx/writer.h"
#include "precision/apply.h"
#include "program/adopt.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

// An engine falls back when FP16 overflows. A file cannot, and may meet larger clouds.
constexpr const char* grows = "its input grows with the number of points";

/// For each product.
std::vector<bool> reads_growing(const Program& program) {
  const std::vector<bool> growing = exporting::find_growing(program);
  std::vector<bool> reads;
  for (const ValueId product : products_of(program)) {
    reads.push_back(std::ranges::any_of(program[product].operands,
                                        [&](ValueId operand) { return growing[operand]; }));
  }
  return reads;
}

void check_apart(const fs::path& output, const fs::path& model, const fs::path& plan) {
  onnx::check_apart(output, {}, plan);
  if (is_engine_file(model)) return onnx::check_apart(output, {}, model);
  const fs::path file = find_model_file(model);
  if (is_checkpoint(file)) return onnx::check_apart(output, {}, file);
  onnx::check_apart(output, read_onnx(file), file);
}

Source read_engine(const fs::path& path, const EngineOptions& options) {
  if (options.precision != Precision::automatic || !options.skipped_passes.empty()) {
    fail(
        "an engine file is exported with the precisions and passes that it was built with; to "
        "change them, export the ONNX model");
  }
  return {read_engine_file(path), {}};
}

/// For an engine or a Q/DQ model. Products with no precision get `otherwise`.
Program keep_precisions(const Program& program, Precision otherwise, Exported& report) {
  Program kept = program;
  const std::vector<ValueId> products = products_of(kept);
  const std::vector<bool> growing = reads_growing(kept);
  report.layers = layers_of(kept, "as in the source");
  for (std::size_t layer = 0; layer < products.size(); ++layer) {
    Precision& precision = kept.operations[products[layer]].precision;
    if (precision == Precision::automatic) {
      precision = otherwise;
      report.layers[layer].reason = "not quantised in the source";
    }
    if (precision == Precision::fp16 && growing[layer]) {
      precision = Precision::fp32;
      report.layers[layer].reason = grows;
    }
    report.layers[layer].precision = precision;
  }
  return kept;
}

Found plan_for(const Program& program, BuildOptions options) {
  const Precision asked = options.engine.precision;
  Found found{starting_plan(program, options)};
  const bool has_range =
      asked != Precision::automatic && asked != Precision::fp16 && !is_8_bit(asked);
  const std::vector<bool> growing = reads_growing(program);
  for (std::size_t layer = 0; layer < found.plan.size(); ++layer) {
    PlannedLayer& own = found.plan[layer];
    if (has_range || !growing[layer] || own.precision != Precision::automatic) continue;
    own.precision = Precision::fp32;
    own.reason = grows;
  }
  std::optional<RecipeData> recipe = recipe_to_build_with({{program}}, options);
  if (options.data.files.empty()) {
    for (PlannedLayer& layer : found.plan) {
      if (layer.precision != Precision::automatic || asked != Precision::automatic) continue;
      layer.precision = Precision::fp16;
      layer.reason = "the default";
    }
    // TensorRT's device is a GPU, which need not be here.
    fill_without_data(found.plan, {{DeviceKind::cuda}, asked}, !options.plan.empty());
    found.layers = report_layers(found.plan);
    return found;
  }
  options.engine.device = {DeviceKind::cpu};
  const int threads = resolve_threads(options.engine.threads);
  const auto search = [&](Plan plan, const Samples& held_out, const SearchOptions& own) {
    std::vector<std::string> notes;
    Found best =
        search_untimed(program, std::move(plan), exporting::within_memory(held_out, program, notes),
                       own, [&](const Program& planned, const Samples& samples) {
                         return exporting::run_translated(planned, samples, threads);
                       });
    best.notes.insert(best.notes.end(), notes.begin(), notes.end());
    return best;
  };
  return search_with_data(program, found.plan, options, recipe, search);
}

Program planned_program(const fs::path& model, const Source& source, BuildOptions options,
                        Exported& report) {
  options.points = options.clouds = 0;
  if (options.data.files.empty()) check_without_data(options);
  const Precision asked = options.engine.precision;
  if (is_engine_file(model)) {
    refuse_planning(options, "it is an engine file");
    return keep_precisions(source.program, Precision::fp32, report);
  }
  report.before = source.before;
  if (is_quantized(source.program)) {
    refuse_planning(options, "it is quantised");
    const bool is_wide = asked != Precision::automatic && !is_8_bit(asked);
    return keep_precisions(
        adopt_quantization(source.program, {Precision::int8, Precision::fp8}, report.notes),
        is_wide ? asked : Precision::fp16, report);
  }
  Found found = plan_for(source.program, options);
  report.layers = std::move(found.layers);
  if (!options.data.files.empty()) report.search = found.report;
  report.notes.insert(report.notes.end(), found.notes.begin(), found.notes.end());
  return apply_plan(source.program, found.plan);
}

std::vector<std::string> describe(const std::vector<onnx::ValueInfo>& ports) {
  std::vector<std::string> lines;
  for (const onnx::ValueInfo& port : ports) {
    std::vector<std::string> sizes;
    for (const onnx::Dimension& axis : port.shape.value_or(std::vector<onnx::Dimension>())) {
      sizes.push_back(axis.size ? std::to_string(*axis.size) : axis.name);
    }
    lines.push_back(
        fmt::format("{}: {} [{}]", port.name, to_string(port.type), fmt::join(sizes, ", ")));
  }
  return lines;
}

void finish(Exported& report) {
  bool has_little_range = false;
  for (LayerReport& layer : report.layers) {
    if (layer.precision == Precision::tf32) {
      layer.precision = Precision::fp32;
      layer.reason = "ONNX has no tf32, and TensorRT chooses it for fp32";
    }
    has_little_range |= layer.precision == Precision::fp16 || is_8_bit(layer.precision);
  }
  if (!has_little_range || report.search) return;
  report.notes.emplace_back(
      "nothing was measured, and the file has no guard against an overflow; to check it on your "
      "data, export the FP32 ONNX model with --calibrate");
}

}  // namespace

Exported export_onnx(const fs::path& model, const fs::path& output, const BuildOptions& options) {
  if (options.engine.precision == Precision::e5m2) casting::code_type(Precision::e5m2);
  const Source source = is_engine_file(model) ? read_engine(model, options.engine)
                                              : read_source(model, options.engine);
  if (has_searches(source.program)) {
    fail(
        "'{}' samples or groups points, for which ONNX has no operators; deploy an engine file "
        "from 'pointmill build' instead",
        model.string());
  }
  check_apart(output, model, options.plan);
  Exported report{.notes = source.import_notes};
  if (source.signature.empty()) {
    report.notes.emplace_back(
        "the file does not hold its model's layouts, as no checkpoint does, so inputs and outputs "
        "are [clouds, points, channels] or [clouds, channels]");
  }
  const Signature signature = exporting::with_sizes(
      source.signature.empty() ? plain_signature(source.program)
                               : read_signature(source.signature, source.program),
      options.clouds, options.points);
  const Program planned = planned_program(model, source, options, report);

  const casting::Network network(exporting::translate(planned, signature).model);
  if (const auto broken = casting::broken_tensorrt_rules(network); !broken.empty()) {
    fail("the export would break a rule of TensorRT, so nothing was written: {}", broken.front());
  }
  onnx::write_model(network.model, output);
  report.inputs = describe(network.model.graph.inputs);
  report.outputs = describe(network.model.graph.outputs);
  report.after = multiply_adds(planned);
  finish(report);
  return report;
}

}  // namespace pointmill
