#include "families/family.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include <cmath>
#include "families/pointcept_settings.h"
#include "formats/read_file.h"
#include "recipe/pointcept.h"

namespace pointmill::families {
namespace {

const std::array all_families{&pointnet, &pointnet2, &dgcnn, &spunet, &point_transformer};

detail::NetworkState& state_of(const Draft& network) {
  return detail::NetworkAccess::state(network);
}

std::string as_json(const Draft::Table& table) {
  std::vector<std::string> rows;
  rows.reserve(table.size());
  for (const std::vector<double>& row : table) {
    rows.push_back(row.size() == 1 ? fmt::format("{}", row[0]) : fmt::format("{}", row));
  }
  return table.size() == 1 && table[0].size() == 1 ? rows[0]
                                                   : fmt::format("[{}]", fmt::join(rows, ", "));
}

std::vector<JsonNode> listed(const JsonNode& node) {
  return node.is_list() ? node.items() : std::vector{node};
}

Draft::Table pickled_rows(const CheckpointData& data, const std::string& attribute) {
  Draft::Table rows;
  const bool numbered = attribute.find("{}") != std::string::npos;
  while (numbered || rows.empty()) {
    const std::string name = fmt::format(fmt::runtime(attribute), rows.size() + 1);
    const auto found = data.attributes.find(data.attributes.contains(name) ? name : name + "_list");
    if (found == data.attributes.end()) break;
    rows.push_back(found->second);
  }
  return rows;
}

const Family* family_of(const CheckpointData& data) {
  const Draft weights(detail::NetworkAccess::wrap(data), {});
  const auto* found = std::ranges::find_if(
      all_families, [&](const Family* family) { return family->recognises(weights); });
  return found == all_families.end() ? nullptr : *found;
}

// A training wrapper, as in Lightning, holds the network under a name, beside its loss and so on.
std::optional<CheckpointData> unwrapped(CheckpointData data, const std::string& preferred,
                                        int depth = 0) {
  if (family_of(data) != nullptr) return data;
  std::set<std::string> prefixes;
  for (const auto& [name, weights] : data.weights) prefixes.insert(name.substr(0, name.find('.')));
  if (depth == 4 || prefixes.size() > 16) return {};
  std::map<std::string, CheckpointData> networks;
  for (const std::string& prefix : prefixes) {
    if (auto inner = unwrapped(under_prefix(data, prefix + "."), preferred, depth + 1))
      networks[prefix] = std::move(*inner);
  }
  if (networks.empty()) return {};
  const std::string key = networks.size() == 1
                              ? networks.begin()->first
                              : (networks.contains(preferred) ? preferred : "model");
  const std::string all = list_weights({prefixes.begin(), prefixes.end()});
  if (!networks.contains(key))
    fail("it has weights under each of {}; name one as \"weights\" in a config.json beside it",
         all);
  CheckpointData& chosen = networks[key];
  chosen.taken.push_back(key);
  if (prefixes.size() > 1)
    chosen.notes.push_back(
        fmt::format("the checkpoint has tensors under {}; taking {:?}", all, key));
  return std::move(chosen);
}

JsonNode parse_config(std::string_view text) {
  JsonNode root = JsonNode::parse(text, "a model's settings", 1 << 20);
  if (!root.is_object()) root.expected("an object");
  // The file may be another program's too, so only keys that are surely meant for us are refused.
  const std::map<std::string, const char*> meant{
      {"npoint", "centres"},       {"centers", "centres"},
      {"radius", "radii"},         {"radius_list", "radii"},
      {"nsample", "neighbours"},   {"nsample_list", "neighbours"},
      {"neighbors", "neighbours"}, {"K", "k"}};
  for (const auto& [other, ours] : meant) {
    if (root.has(other) && !root.has(ours)) fail("it has \"{}\"; write \"{}\"", other, ours);
  }
  return root;
}

[[noreturn]] void fail_unknown_family(const Checkpoint& checkpoint) {
  std::vector<std::string> titles(all_families.size());
  std::ranges::transform(all_families, titles.begin(),
                         [](const Family* family) { return family->title; });
  std::vector<std::string> names = checkpoint.names();
  names.resize(std::min<std::size_t>(names.size(), 6));
  fail(
      "its weights, such as {}, are of no known family. Those are: {}. Export a network that does "
      "not sample or group points with torch.onnx.export; describe any other with pointmill's "
      "Network",
      list_weights(names), fmt::join(titles, "; "));
}

Program describe_as(const Family& family, Draft& network, const std::string& config_file,
                    std::vector<std::string>& notes) {
  try {
    const std::string kind = family.describe(network);
    Program program = state_of(network).finish();
    notes.push_back(fmt::format("the checkpoint is taken as a {} of {}, from {} channels to {}",
                                kind, family.title, program[program.inputs[0]].channels,
                                program[program.outputs[0].value].channels));
    network.report(config_file, notes);
    return program;
  } catch (const Error& error) {
    std::string cause = error.what();
    // What went wrong may only follow from that.
    const std::vector<std::string>& missing = state_of(network).missing;
    if (!missing.empty() && cause.find(list_weights(missing)) == std::string::npos) {
      cause = "the checkpoint lacks " + list_weights(missing);
    }
    const bool is_setting = cause.find("config.json") != std::string::npos;
    fail("it looks like {}, but {}{}", family.title, cause,
         is_setting ? "" : ". If its code was changed, describe it with pointmill's Network");
  }
}

}  // namespace

Draft::Draft(const Checkpoint& weights, std::optional<JsonNode> config)
    : Network(weights), config_(std::move(config)) {}

bool Draft::has(const std::string& prefix) const {
  const auto& weights = state_of(*this).checkpoint->weights;
  const auto found = weights.lower_bound(prefix);
  return found != weights.end() && found->first.starts_with(prefix);
}

std::vector<std::int64_t> Draft::shape_of(const std::string& weights) const {
  const StoredWeights* stored = state_of(*this).find(weights);
  return stored == nullptr ? std::vector<std::int64_t>() : stored->shape;
}

int Draft::inputs_of(const std::string& layer, int otherwise) const {
  const StoredWeights* stored = state_of(*this).find(layer + ".weight");
  if (stored == nullptr || stored->shape.size() < 2) return otherwise;
  return static_cast<int>(std::clamp<std::int64_t>(stored->shape[1], 0, max_channels));
}

Value Draft::biased(Value x, const std::string& name) {
  const Value result = linear(x, name);
  state_of(*this).take(name + ".bias", result.channels);
  return result;
}

Value Draft::block(Value x, const std::string& linear, const std::string& norm) {
  return apply("relu", batch_norm(biased(x, linear), norm));
}

Value Draft::blocks(Value x, const std::string& stem, int count, const std::string& norm_stem,
                    int first_norm) {
  for (int i = 0; i < count; ++i)
    x = block(x, stem + std::to_string(i + 1), norm_stem + std::to_string(first_norm + i));
  return x;
}

Draft::Table Draft::setting(const std::string& key, const std::string& attribute, Table usual,
                            Range range) {
  Origin origin = published;
  const auto fits = [&](double number) {
    return number >= range.lowest && number <= range.highest &&
           (!range.whole || number == std::floor(number));
  };
  if (config_ && config_->has(key)) {
    origin = configured;
    usual.clear();
    for (const JsonNode& row : listed((*config_)[key])) {
      std::vector<double>& numbers = usual.emplace_back();
      for (const JsonNode& cell : listed(row)) numbers.push_back(cell.number(-1e30, 1e30));
    }
  } else if (Table held = pickled_rows(*state_of(*this).checkpoint, attribute); !held.empty()) {
    origin = pickled;
    usual = std::move(held);
  }
  if (!std::ranges::all_of(usual,
                           [&](const auto& row) { return std::ranges::all_of(row, fits); })) {
    fail("\"{}\" is {}, where config.json must give {}numbers from {} to {}", key, as_json(usual),
         range.whole ? "whole " : "", range.lowest, range.highest);
  }
  settings_.emplace_back(key, as_json(usual), origin);
  return usual;
}

std::vector<int> Draft::choices(const std::string& key, const std::vector<std::string>& words,
                                std::vector<int> usual) {
  const bool is_given = config_ && config_->has(key);
  if (is_given) {
    usual.clear();
    for (const JsonNode& node : listed((*config_)[key])) {
      const auto found = std::ranges::find(words, node.dump());
      if (found == words.end()) {
        fail("\"{}\" has {}, where config.json must give {}", key, node.dump(),
             fmt::join(words, " or "));
      }
      usual.push_back(static_cast<int>(found - words.begin()));
    }
  }
  std::vector<std::string> chosen(usual.size());
  std::ranges::transform(usual, chosen.begin(), [&](int choice) { return words[choice]; });
  settings_.emplace_back(
      key, chosen.size() == 1 ? chosen[0] : fmt::format("[{}]", fmt::join(chosen, ", ")),
      is_given ? configured : published);
  return usual;
}

double Draft::optional_number(const std::string& key) {
  if (!config_ || !config_->has(key)) return 0;
  const JsonNode node = (*config_)[key];
  settings_.emplace_back(key, node.dump(), configured);
  return node.dump() == "null" ? 0 : node.number(-1e30, 1e30);
}

void Draft::report(const std::string& config_file, std::vector<std::string>& notes) const {
  if (settings_.empty()) return;
  std::array<std::vector<std::string>, 3> lists;
  std::vector<std::string> unknown = config_ ? config_->keys() : std::vector<std::string>();
  std::erase(unknown, "weights");
  for (const auto& [key, json, origin] : settings_) {
    std::erase(unknown, key);
    lists[origin].push_back(fmt::format("\"{}\": {}", key, json));
  }
  const std::array<std::string, 3> origins{
      "the checkpoint does not hold these, and no config.json beside it does, so they are the "
      "published code's",
      fmt::format("from '{}'", config_file), "from the pickled module"};
  for (std::size_t origin = 0; origin < lists.size(); ++origin) {
    if (!lists[origin].empty())
      notes.push_back(fmt::format("{}: {{{}}}", origins[origin], fmt::join(lists[origin], ", ")));
  }
  if (!unknown.empty())
    notes.push_back(fmt::format("'{}' has keys that this network does not use: {}", config_file,
                                list_weights(unknown)));
}

Program import_checkpoint(const std::filesystem::path& file, std::vector<std::string>& notes) {
  std::error_code ignored;
  std::filesystem::path config_file = file.parent_path() / "config.json";
  // As for a link such as best.pth.
  if (!exists(config_file, ignored))
    config_file = canonical(file, ignored).parent_path() / "config.json";
  std::optional<JsonNode> config;
  std::string preferred;
  if (exists(config_file, ignored)) {
    config = read_file(config_file, [&](const auto& mapped) {
      JsonNode root = parse_config(mapped->bytes());
      if (root.has("weights")) preferred = root["weights"].text();
      return root;
    });
  }
  CheckpointData all = read_checkpoint(file, preferred);
  // Such as a best score. No family has a weight without axes.
  std::erase_if(all.weights, [](const auto& entry) { return entry.second.shape.empty(); });
  try {
    const std::optional<CheckpointData> data = unwrapped(all, preferred);
    if (!data) fail_unknown_family(detail::NetworkAccess::wrap(all));
    if (!preferred.empty() && !data->taken.empty() &&
        std::ranges::count(data->taken, preferred) == 0) {
      fail("'{}' asks for the weights {:?}, which it does not have", config_file.string(),
           preferred);
    }
    notes.insert(notes.end(), data->notes.begin(), data->notes.end());
    const Family* family = family_of(*data);
    std::string source = config_file.string();
    const auto script = family == &point_transformer ? find_pointcept_config(file) : std::nullopt;
    if (auto settings = script ? settings_in_config(*script, config) : std::nullopt) {
      source = config ? fmt::format("{}' and '{}", source, script->string()) : script->string();
      config = std::move(settings);
    }
    Draft network(detail::NetworkAccess::wrap(*data), config);
    return describe_as(*family, network, source, notes);
  } catch (const Error& error) {
    fail("cannot compile '{}': {}", file.string(), error.what());
  }
}

}  // namespace pointmill::families
