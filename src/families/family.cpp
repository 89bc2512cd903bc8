#include "families/family.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "families/pointcept_settings.h"
#include "formats/read_file.h"
#include "recipe/pointcept.h"

namespace pointmill::families {
namespace {

const std::array all_families{&pointnet, &pointnet2, &dgcnn, &spunet, &point_transformer};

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
    Program program = detail::NetworkAccess::state(network).finish();
    notes.push_back(fmt::format("the checkpoint is taken as a {} of {}, from {} channels to {}",
                                kind, family.title, program[program.inputs[0]].channels,
                                program[program.outputs[0].value].channels));
    network.report(config_file, notes);
    return program;
  } catch (const Error& error) {
    std::string cause = error.what();
    // What went wrong may only follow from that.
    const std::vector<std::string>& missing = detail::NetworkAccess::state(network).missing;
    if (!missing.empty() && cause.find(list_weights(missing)) == std::string::npos) {
      cause = "the checkpoint lacks " + list_weights(missing);
    }
    const bool is_setting = cause.find("config.json") != std::string::npos;
    fail("it looks like {}, but {}{}", family.title, cause,
         is_setting ? "" : ". If its code was changed, describe it with pointmill's Network");
  }
}

}  // namespace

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
