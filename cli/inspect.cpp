#include "pointmill/inspect.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "commands.h"
#include "console.h"
#include "json.h"
#include "pointmill/scan.h"

namespace pointmill::cli {
namespace {

Json describe_work(const MultiplyAdds& work) {
  return Json::object({{"per_point", work.per_point}, {"per_cloud", work.per_cloud}});
}

Json describe_port(const Port& port) {
  return Json::object(
      {{"name", port.name}, {"channels", port.channels}, {"per_point", port.per_point}});
}

Json describe_pass(const PassReport& pass) {
  return Json::object({{"name", pass.name},
                       {"skipped", pass.skipped},
                       {"removed", pass.removed},
                       {"rewritten", pass.rewritten},
                       {"saved", describe_work(pass.saved)}});
}

Json describe_stage(const StageReport& stage) {
  return Json::object({{"rows", stage.rows},
                       {"summary", stage.summary},
                       {"nodes", stage.nodes},
                       {"multiply_adds", describe_work(stage.work)}});
}

Json describe_layer(const EngineFileReport::Layer& layer) {
  return Json::object({{"name", layer.name},
                       {"inputs", layer.inputs},
                       {"outputs", layer.outputs},
                       {"precision", to_string(layer.precision)}});
}

Json describe(const EngineFileReport& file) {
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  return Json::object({{"format", file.format},
                       {"bytes", file.bytes},
                       {"release", file.release},
                       {"device", file.device},
                       {"hardware", file.hardware},
                       {"forced", file.forced},
                       {"layers", Json::array(file.layers, describe_layer)},
                       {"plan", text_or_null(file.plan)},
                       {"recipe", text_or_null(file.recipe)},
                       {"cached_kernels", file.cached_kernels},
                       {"cache_bytes", file.cache_bytes}});
}

Json describe(const ModelReport& model) {
  return Json::object({{"inputs", Json::array(model.inputs, describe_port)},
                       {"outputs", Json::array(model.outputs, describe_port)},
                       {"device", to_string(model.device)},
                       {"multiply_adds_before", describe_work(model.before)},
                       {"multiply_adds_after", describe_work(model.after)},
                       {"passes", Json::array(model.passes, describe_pass)},
                       {"stages", Json::array(model.stages, describe_stage)},
                       {"program", model.program},
                       {"engine_file", model.engine_file ? describe(*model.engine_file) : Json()}});
}

std::string format_work(const MultiplyAdds& work) {
  return fmt::format("{} per point, {} per cloud", work.per_point, work.per_cloud);
}

void print_ports(const char* title, const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    fmt::print("{:<8}{} [{}, {}]\n", title, port.name, port.per_point ? "points" : "clouds",
               port.channels);
  }
}

void print_nodes(const char* verb, const std::vector<std::string>& nodes) {
  constexpr std::size_t most = 4;  // --json has them all.
  if (nodes.empty()) return;
  const auto shown = std::span(nodes).first(std::min(nodes.size(), most));
  fmt::print("    {} {}: {}{}\n", verb, nodes.size(), fmt::join(shown, ", "),
             nodes.size() > most ? ", ..." : "");
}

void print_pass(const PassReport& pass) {
  const bool saves = pass.saved.per_point != 0 || pass.saved.per_cloud != 0;
  const bool idle = !saves && pass.removed.empty() && pass.rewritten.empty();
  fmt::print("  {}{}\n", pass.name, pass.skipped ? ": skipped" : (idle ? ": no change" : ""));
  print_nodes("removed", pass.removed);
  print_nodes("rewrote", pass.rewritten);
  if (saves) fmt::print("    multiply-adds saved: {}\n", format_work(pass.saved));
}

void print_passes(const ModelReport& model) {
  fmt::print("\nmultiply-adds\n  before  {}\n  after   {}\n\npasses\n", format_work(model.before),
             format_work(model.after));
  for (const PassReport& pass : model.passes) print_pass(pass);
}

void print(const EngineFileReport& file) {
  fmt::print("\nengine file\n  format     {}, written by pointmill {}\n", file.format,
             file.release);
  fmt::print("  size       {} bytes\n  built for  {} ({})\n", file.bytes, file.device,
             file.hardware);
  fmt::print("  overflow   {}\n", file.forced ? "is an error" : "falls back to a wider precision");
  fmt::print("  recipe     {}\n", file.recipe.empty() ? "none" : "stored; --json shows it");
  fmt::print("  kernels    {} cached, in {} bytes\n\nlayers\n", file.cached_kernels,
             file.cache_bytes);
  for (const EngineFileReport::Layer& layer : file.layers) {
    fmt::print("  {:<6}{:>5} -> {:<6}{}\n", to_string(layer.precision), layer.inputs, layer.outputs,
               layer.name);
  }
}

void print(const ModelReport& model) {
  print_ports("input", model.inputs);
  print_ports("output", model.outputs);
  model.engine_file ? print(*model.engine_file) : print_passes(model);
  fmt::print("\nstages for {}\n", to_string(model.device));
  std::size_t width = 0;
  for (const StageReport& stage : model.stages) width = std::max(width, stage.rows.size() + 2);
  for (int index = 0; const StageReport& stage : model.stages) {
    fmt::print("{:>4}  {:<{}}{}\n", ++index, stage.rows, width, stage.summary);
  }
}

/// A scan that is broken, or in another format, should get the scan reader's message.
bool is_scan(const std::filesystem::path& file) {
  constexpr std::array extensions{".ply", ".npy", ".las", ".laz", ".pcd",
                                  ".e57", ".xyz", ".pts", ".txt", ".csv"};
  return std::ranges::count(extensions, file.extension().string()) > 0 || Scan::recognises(file);
}

}  // namespace

void inspect(const InspectArguments& arguments, const SharedFlags& flags) {
  const std::string& file = arguments.file;
  if (is_scan(file)) return inspect_scan_file(arguments, flags);
  if (!arguments.preview.empty()) throw UsageError("--preview draws a scan, not a model");
  const ModelReport model = inspect_model(file, flags.engine);
  tell_each("note", model.notes);
  flags.json ? describe(model).print() : print(model);
}

}  // namespace pointmill::cli
