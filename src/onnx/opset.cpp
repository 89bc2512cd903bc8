#include "onnx/opset.h"

#include <algorithm>

#include "base/fail.h"
#include "onnx/opset_changes.h"
#include "onnx/types.h"

namespace pointmill::onnx {
namespace {

/// Before it, broadcasting had other rules.
constexpr int earliest_opset = 7;

std::set<std::string> read_tensors(const Graph& root) {
  std::set<std::string> read;
  for_each_graph(root, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
    for (const ValueInfo& output : graph.outputs) read.insert(output.name);
  });
  return read;
}

const OpsetChange* change_of(const Node& node, int opset) {
  for (const OpsetChange& change : opset_changes()) {
    if (change.opset == opset && node.is(change.type)) return &change;
  }
  return nullptr;
}

bool changes_at(const Graph& root, int opset) {
  bool changes = false;
  for_each_graph(root, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) changes = changes || change_of(node, opset) != nullptr;
  });
  return changes;
}

void apply(const OpsetChange& change, Rewrite& rewrite) {
  const Node& node = rewrite.node;
  const std::string label = node.label();
  try {
    if (node.inputs.empty() || node.outputs.empty()) fail("it lacks an input or an output");
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.reference.empty()) fail("its {} is not known", attribute.name);
    }
    change.apply(rewrite);
  } catch (const Error& error) {
    fail("node '{}' ({}) cannot be raised to opset {}: {}; export the model with opset {} or later",
         label, change.type, change.opset, error.what(), change.opset);
  }
}

/// Takes a graph from the opset before `opset` to that one.
struct Step {
  int opset;
  int goal;
  const std::filesystem::path& folder;
  Names& names;
  std::set<std::string> read;

  void raise(Graph& graph, const Scope* outer) {
    const Scope scope(graph, opset - 1, outer);
    std::vector<Node> nodes;
    for (Node& node : graph.nodes) {
      edit_subgraphs(node, [&](Graph& inner) { raise(inner, &scope); });
      Rewrite rewrite{node, goal, scope, read, folder, names, {}, {}};
      if (const OpsetChange* change = change_of(node, opset)) apply(*change, rewrite);
      std::ranges::move(rewrite.before, std::back_inserter(nodes));
      nodes.push_back(std::move(node));
      std::ranges::move(rewrite.after, std::back_inserter(nodes));
    }
    graph.nodes = std::move(nodes);
  }
};

void raise_graph(Graph& graph, int from, int goal, const std::filesystem::path& folder) {
  if (from > 0 && from < earliest_opset) {
    fail(
        "opset {} is too old to raise; convert the model to opset {} or later with "
        "onnx.version_converter",
        from, earliest_opset);
  }
  Names names(graph);
  for (int opset = std::max(from, earliest_opset) + 1; opset <= goal; ++opset) {
    if (!changes_at(graph, opset)) continue;
    Step{opset, goal, folder, names, read_tensors(graph)}.raise(graph, nullptr);
  }
}

/// IR version 3 had to list them. In later ones, that would make them defaults and not constants.
void unlist_initializers(Graph& graph) {
  std::set<std::string_view> constants;
  for (const StoredTensor& tensor : graph.initializers) constants.insert(tensor.name);
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return constants.contains(input.name); });
  for (Node& node : graph.nodes) edit_subgraphs(node, unlist_initializers);
}

/// The graph no longer calls them, so one that cannot be raised is dropped, with its callers.
void raise_functions(Model& model, int opset) {
  std::set<std::pair<std::string, std::string>> dropped;
  for (Function& function : model.functions) {
    if (function.opset == 0 || function.opset >= opset) continue;
    try {
      raise_graph(function.body, function.opset, opset, model.folder);
      function.opset = opset;
    } catch (const Error&) {
      dropped.emplace(function.domain, function.name);
    }
  }
  const auto drop = [&](const Function& function) {
    for_each_graph(function.body, [&](const Graph& graph) {
      for (const Node& node : graph.nodes) {
        if (dropped.contains({node.domain, node.type}))
          dropped.emplace(function.domain, function.name);
      }
    });
    return dropped.contains({function.domain, function.name});
  };
  while (!dropped.empty() && std::erase_if(model.functions, drop) > 0) continue;
}

}  // namespace

bool is_training(const Node& norm, int opset) {
  if (opset >= 14) return norm.integer("training_mode", 0) != 0;
  return norm.outputs.size() > 1 &&
         std::any_of(norm.outputs.begin() + 1, norm.outputs.end(),
                     [](const std::string& name) { return !name.empty(); });
}

void raise_opset(Model& model, int opset) {
  if (opset <= model.opset) return;
  if (opset > latest_opset) {
    fail("opset {} is not known; the latest that can be written is {}", opset, latest_opset);
  }
  if (model.ir_version < 4) {
    unlist_initializers(model.graph);
    model.ir_version = 4;
  }
  raise_graph(model.graph, model.opset, opset, model.folder);
  raise_functions(model, opset);
  model.opset = opset;
}

}  // namespace pointmill::onnx
