#include "pointmill/inspect.h"

#include <fmt/format.h>

#include "commands.h"
#include "json.h"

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

Json describe(const ModelReport& model) {
  return Json::object({{"inputs", Json::array(model.inputs, describe_port)},
                       {"outputs", Json::array(model.outputs, describe_port)},
                       {"device", to_string(model.device)},
                       {"multiply_adds_before", describe_work(model.before)},
                       {"multiply_adds_after", describe_work(model.after)},
                       {"passes", Json::array(model.passes, describe_pass)},
                       {"stages", Json::array(model.stages, describe_stage)},
                       {"program", model.program}});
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

void print(const ModelReport& model) {
  print_ports("input", model.inputs);
  print_ports("output", model.outputs);
  fmt::print("\nmultiply-adds\n  before  {}\n  after   {}\n\npasses\n", format_work(model.before),
             format_work(model.after));
  for (const PassReport& pass : model.passes) print_pass(pass);
  fmt::print("\nstages for {}\n", to_string(model.device));
  for (int index = 0; const StageReport& stage : model.stages) {
    fmt::print("{:>4}  {:<8}{}\n", ++index, stage.rows, stage.summary);
  }
}

template <typename Report>
void show(const Report& report, const SharedFlags& flags) {
  flags.json ? describe(report).print() : print(report);
}

}  // namespace

void inspect(const std::string& file, const SharedFlags& flags) {
  show(inspect_model(file, flags.engine), flags);
}

}  // namespace pointmill::cli
