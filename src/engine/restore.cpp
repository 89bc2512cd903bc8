#include "engine/restore.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backend/cuda/cuda.h"
#include "base/fail.h"
#include "formats/engine_envelope.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill {
namespace {

// A precision that describes the plan is accepted: that of every layer, or 8 bits that some have.
void check_precision(const Program& program, Precision asked, const std::string& subject) {
  if (asked == Precision::automatic) return;
  std::set<std::string> found;
  for (const Operation& operation : program.operations) {
    if (is_product(operation)) found.insert(to_string(operation.precision));
  }
  if (found.empty() || (found.contains(to_string(asked)) && (found.size() == 1 || is_8_bit(asked))))
    return;
  fail(
      "{} its layers in {}, and cannot change them to {}; leave the precision at auto, or give the "
      "ONNX model to 'pointmill build' with that precision",
      subject, fmt::join(found, ", "), to_string(asked));
}

EngineFile read_for(const std::filesystem::path& path, const EngineOptions& options) {
  EngineFile file = read_engine_file(path);
  if (!options.skipped_passes.empty()) {
    fail(
        "the passes ran when the engine file was built, so none can be skipped; skip them for the "
        "ONNX model instead");
  }
  check_precision(file.program, options.precision, "the engine file has");
  file.forced = file.forced || options.precision != Precision::automatic;
  return file;
}

// A plan was timed and checked on one kind of device, so that is the first choice.
Device first_choice(const EngineFile& file, Device asked) {
  if (asked.kind != DeviceKind::automatic) return asked;
  return {file.device == "cpu" ? DeviceKind::cpu : DeviceKind::cuda};
}

Engine compile_on(Device device, EngineFile file, const EngineOptions& options,
                  std::vector<std::string> notes) {
  if (auto note = fit_to_device(file, device, precisions_of(device))) notes.push_back(*note);
  check_precision(file.program, options.precision, "on this device the engine file runs");
  return compile_engine(std::move(file), {.device = device, .threads = options.threads},
                        std::move(notes));
}

EngineFileReport describe(const EngineFile& file) {
  EngineFileReport report{engine_format, file.bytes,    file.release,
                          file.device,   file.hardware, file.forced};
  for (const Operation& operation : file.program.operations) {
    if (!is_product(operation)) continue;
    report.layers.push_back({operation.name, file.program[operation.operands[0]].channels,
                             operation.channels, operation.precision});
  }
  report.plan = file.plan;
  report.recipe = file.recipe;
  for (const auto& [name, contents] : file.cache) {
    report.cached_kernels += name.ends_with(".cubin") ? 1 : 0;
    report.cache_bytes += std::ssize(contents);
  }
  return report;
}

}  // namespace

std::optional<std::string> fit_to_device(EngineFile& file, Device device,
                                         const std::vector<Precision>& precisions) {
  std::map<Precision, std::set<std::string>> replaced;
  for (Operation& operation : file.program.operations) {
    if (!is_product(operation) || std::ranges::count(precisions, operation.precision) > 0) continue;
    const Precision wider =
        is_8_bit(operation.precision) ? default_precision(device) : Precision::fp32;
    replaced[wider].insert(to_string(operation.precision));
    operation = widened(std::move(operation), wider);
  }
  std::string changes;
  for (const auto& [wider, lacking] : replaced) {
    changes += fmt::format(", {} its {} layers run in {}", changes.empty() ? "so" : "and",
                           fmt::join(lacking, ", "), to_string(wider));
  }
  if (!changes.empty()) file.plan.clear();
  const bool same_kind = file.device == stored_kind(device);
  if (device.kind == DeviceKind::reference || (same_kind && changes.empty())) return std::nullopt;
  return fmt::format(
      "the engine's plan was made for another device, {} ({}){}; for the best speed and a checked "
      "accuracy here, run 'pointmill build' on the ONNX model again",
      file.device, file.hardware, changes);
}

Engine restore_engine(const std::filesystem::path& path, const EngineOptions& options) {
  const EngineFile file = read_for(path, options);
  const Device device = first_choice(file, options.device);
  try {
    return compile_on(device, file, options, {});
  } catch (const Error& reason) {
    if (options.device.kind != DeviceKind::automatic || device.kind != DeviceKind::cuda) throw;
    return compile_on({DeviceKind::cpu}, file, options,
                      {fmt::format("no GPU is used: {}", reason.what())});
  }
}

ModelReport inspect_engine_file(const std::filesystem::path& path, const EngineOptions& options) {
  EngineFile file = read_for(path, options);
  EngineFileReport described = describe(file);
  const Device device = first_choice(file, options.device);
  std::optional<std::string> note;
  try {
    note = fit_to_device(file, device, precisions_of(device));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // There is no such card here. The stages are then an H100's, which has every precision.
  }
  ModelReport report = inspect_planned(file.program, {device});
  report.engine_file = std::move(described);
  report.notes = file.import_notes;
  if (note) report.notes.push_back(*note);
  return report;
}

}  // namespace pointmill
