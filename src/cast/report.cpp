#include "cast/report.h"

#include <fmt/core.h>

#include "cast/rewrite.h"

namespace pointmill::casting {

void report_choices(const Network& network, const Survey& survey, const Choices& choices,
                    CastReport& report) {
  constexpr int most_named = 10;
  report.opset = network.model.opset;
  double total = 0;
  double lowered = 0;
  int obstacles = 0;
  std::vector<std::string> unmeasured;
  for (std::size_t index = 0; index < choices.size(); ++index) {
    const onnx::Node& node = *network.steps[index].node;
    const Survey::Node& seen = survey.steps[index];
    if (!seen.obstacle.empty() && ++obstacles <= most_named) {
      report.warnings.push_back(
          fmt::format("node '{}' ({}) cannot be run here, and keeps its types: {}", node.label(),
                      node.type, seen.obstacle));
    }
    if (!network.steps[index].is_fp32 || is_constant(network.steps[index])) continue;
    const Choice& choice = choices[index];
    report.nodes.push_back(
        {node.label(), node.type, choice.precision, seen.multiply_adds, seen.error, choice.reason});
    total += seen.multiply_adds;
    if (choice.precision != Precision::fp32) lowered += seen.multiply_adds;
    if (seen.measured || choice.precision == Precision::fp32) continue;
    unmeasured.push_back(node.label());
    if (choice.reason.empty()) report.nodes.back().reason = "not measured";
  }
  report.lowered_share = total > 0 ? 100 * lowered / total : 0;
  if (obstacles > most_named) {
    report.warnings.push_back(
        fmt::format("{} more nodes cannot be run here", obstacles - most_named));
  }
  if (!unmeasured.empty()) {
    report.warnings.push_back(fmt::format(
        "{} nodes, from '{}' on, are lowered by static rules and not measured: they follow a node "
        "that cannot be run, or no sample takes their branch",
        unmeasured.size(), unmeasured[0]));
  }
  if (report.nodes.empty()) {
    report.warnings.emplace_back("no node computes in float32, so there is nothing to lower");
  }
}

void warn_of_rounded_sizes(const Network& network, CastReport& report) {
  std::vector<const onnx::Node*> sized(network.values.size());
  for (auto step = network.steps.rbegin(); step != network.steps.rend(); ++step) {
    const onnx::Node& node = *step->node;
    const onnx::Node* passed_on = nullptr;
    for (const int value : step->outputs) {
      if (value != none && sized[value] != nullptr) passed_on = sized[value];
    }
    if (node.is("Shape") || node.is("Size")) continue;
    for (std::size_t at = 0; at < step->inputs.size(); ++at) {
      const bool is_size =
          node.is("Range") || (at > 0 && (node.is("Resize") || node.is("Upsample")));
      if (step->inputs[at] != none && (is_size || passed_on != nullptr))
        sized[step->inputs[at]] = is_size ? &node : passed_on;
    }
  }
  for (const int input : network.ends.at(&network.model.graph).inputs) {
    const Value& value = network.values[input];
    if (sized[input] == nullptr || value.type != onnx::DataType::float32 ||
        value.constant != nullptr)
      continue;
    report.warnings.push_back(fmt::format(
        "the input '{}' sets the size of node '{}', which its rounding to 16 bits may change; keep "
        "the types of the inputs and outputs to avoid that",
        value.name, sized[input]->label()));
  }
}

}  // namespace pointmill::casting
