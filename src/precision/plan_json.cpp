// Plan files. Later releases must read version 1, so layers are found by node, and not by place.

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/json_node.h"
#include "precision/plan.h"

namespace pointmill {
namespace {

constexpr int version = 1;
constexpr std::size_t max_bytes = std::size_t{1} << 28;
constexpr int max_rank = 256;
// Folding may round differently from one release to the next. Training moves far more.
constexpr double norm_tolerance = 1e-6;
// The shortest text of the largest float is a little larger than it.
constexpr double largest_float = 3.4028235e38;

const char* rows_of(const PlannedLayer& layer) { return layer.per_point ? "points" : "clouds"; }
const char* kind_of(const PlannedLayer& layer) { return layer.is_linear ? "linear" : "transform"; }

std::string layer_json(const PlannedLayer& layer, bool with_calibration) {
  std::string text = fmt::format(
      R"(    {{"node": {}, "precision": "{}", "reason": {},)"
      "\n"
      R"(     "kind": "{}", "rows": "{}", "inputs": {}, "outputs": {}, "weight_norm": {:.9g})",
      json_quoted(layer.node), to_string(layer.precision), json_quoted(layer.reason),
      kind_of(layer), rows_of(layer), layer.inputs, layer.outputs, layer.weight_norm);
  if (layer.pair_bound != 0) text += fmt::format(R"(, "pair_bound": {})", layer.pair_bound);
  if (with_calibration && layer.calibration.reach != 0) {
    text += fmt::format(R"(, "reach": {})", layer.calibration.reach);
  }
  const auto add = [&](const char* key, const std::vector<float>& numbers) {
    if (!with_calibration || numbers.empty()) return;
    text += fmt::format(",\n     \"{}\": [{}]", key, fmt::join(numbers, ","));
  };
  add("range", layer.calibration.range);
  add("mean", layer.calibration.mean);
  add("factors", layer.calibration.factors);
  add("rest", layer.calibration.rest);
  return text + "}";
}

std::vector<float> parse_numbers(const JsonNode& node, int channels, int most_each, double lowest) {
  const std::vector<JsonNode> items = node.items();
  if (items.size() % channels != 0 || std::ssize(items) / channels > most_each) {
    node.expected(fmt::format("a list for {} channels", channels));
  }
  std::vector<float> numbers(items.size());
  std::ranges::transform(items, numbers.begin(), [&](const JsonNode& item) {
    return static_cast<float>(item.number(lowest, largest_float));
  });
  return numbers;
}

Calibration parse_calibration(const JsonNode& node, int channels) {
  Calibration calibration;
  if (!node.has("range")) return calibration;
  calibration.range = parse_numbers(node["range"], channels, 1, 0);
  calibration.mean = parse_numbers(node["mean"], channels, 1, -largest_float);
  if (!node.has("factors")) return calibration;
  calibration.factors = parse_numbers(node["factors"], channels, max_rank, -largest_float);
  calibration.rest = parse_numbers(node["rest"], channels, 1, 0);
  return calibration;
}

bool is_first_of(const JsonNode& node, const char* first, const char* second) {
  const std::string text = node.text();
  if (text != first && text != second) node.expected(fmt::format("{} or {}", first, second));
  return text == first;
}

PlannedLayer parse_layer(const JsonNode& node) {
  node.allow_keys({"node", "precision", "reason", "kind", "rows", "inputs", "outputs",
                   "weight_norm", "pair_bound", "reach", "range", "mean", "factors", "rest"});
  PlannedLayer layer{.node = node["node"].text(true),
                     .per_point = is_first_of(node["rows"], "points", "clouds"),
                     .is_linear = is_first_of(node["kind"], "linear", "transform"),
                     .inputs = node["inputs"].integer(1, max_channels),
                     .outputs = node["outputs"].integer(1, max_channels),
                     .weight_norm = node["weight_norm"].number(0, 1e300)};
  try {
    layer.precision = parse_precision(node["precision"].text());
  } catch (const Error& error) {
    fail("layer '{}': {}", layer.node, error.what());
  }
  if (node.has("pair_bound")) layer.pair_bound = node["pair_bound"].integer(127, 254);
  layer.calibration = parse_calibration(node, layer.inputs);
  if (node.has("reach"))
    layer.calibration.reach = static_cast<float>(node["reach"].number(1, 1000));
  return layer;
}

std::string describe(const PlannedLayer& layer) {
  return fmt::format("layer {} ({} from {} to {}, on {})", json_quoted(layer.node), kind_of(layer),
                     layer.inputs, layer.outputs, rows_of(layer));
}

[[noreturn]] void fail_other_model(const std::string& sign) {
  fail("it is a plan for another model, or for other passes: {}; make a new one with --calibrate",
       sign);
}

}  // namespace

std::string plan_to_json(const Plan& plan, bool with_calibration) {
  std::vector<std::string> layers;
  for (const PlannedLayer& layer : plan) layers.push_back(layer_json(layer, with_calibration));
  return fmt::format("{{\n  \"pointmill_plan\": {},\n  \"layers\": [\n{}\n  ]\n}}\n", version,
                     fmt::join(layers, ",\n"));
}

Plan parse_plan(std::string_view text, const Program& program, bool any_weights) {
  const JsonNode root = JsonNode::parse(text, "a plan", max_bytes);
  if (!root.has("pointmill_plan")) fail("it is not a plan; write one with --save-plan");
  if (const int found = root["pointmill_plan"].integer(1, 1 << 30); found != version) {
    fail("it is a plan of version {}, and this release reads {}; use a newer pointmill", found,
         version);
  }
  root.allow_keys({"pointmill_plan", "layers"});
  std::multimap<std::string, PlannedLayer> stored;  // Equal keys keep their order.
  for (const JsonNode& node : root["layers"].items(true)) {
    PlannedLayer layer = parse_layer(node);
    std::string key = describe(layer);
    stored.emplace(std::move(key), std::move(layer));
  }

  Plan plan = empty_plan(program);
  for (PlannedLayer& layer : plan) {
    const std::string key = describe(layer);
    const auto found = stored.lower_bound(key);
    if (found == stored.end() || found->first != key) fail_other_model("it lacks the " + key);
    const double difference = std::abs(found->second.weight_norm - layer.weight_norm);
    if (!any_weights && difference > norm_tolerance * layer.weight_norm) {
      fail_other_model("the weights differ in the " + key);
    }
    layer.precision = found->second.precision;
    layer.pair_bound = found->second.pair_bound;
    layer.calibration = std::move(found->second.calibration);
    layer.reason = "from the plan";
    stored.erase(found);
  }
  if (!stored.empty()) fail_other_model("the model lacks its " + stored.begin()->first);
  return plan;
}

}  // namespace pointmill
