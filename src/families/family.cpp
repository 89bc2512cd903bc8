#include "families/family.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "formats/read_file.h"

namespace pointmill::families {
namespace {

const std::array all_families{&pointnet, &pointnet2, &dgcnn};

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

// A training wrapper, as in Lightning, holds the network under a name of its own.
bool strip_shared_prefix(CheckpointData& data) {
  const std::string& first = data.weights.begin()->first;
  const std::string prefix = first.substr(0, first.find('.') + 1);
  if (prefix.empty() || !data.weights.rbegin()->first.starts_with(prefix)) return false;
  for (auto& [name, values] : std::exchange(data.weights, {}))
    data.weights[name.substr(prefix.size())] = std::move(values);
  return true;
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
    fail("it looks like {}, but {}. If its code was changed, describe it with pointmill's Network",
         family.title, cause);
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

Draft::Table Draft::setting(const std::string& key, Table usual, double lowest, double highest,
                            bool whole) {
  if (config_ && config_->has(key)) {
    const auto listed = [](const JsonNode& node) {
      return node.is_list() ? node.items() : std::vector{node};
    };
    usual.clear();
    for (const JsonNode& row : listed((*config_)[key])) {
      std::vector<double>& numbers = usual.emplace_back();
      for (const JsonNode& cell : listed(row)) {
        numbers.push_back(whole ? cell.integer(static_cast<int>(lowest), static_cast<int>(highest))
                                : cell.number(lowest, highest));
      }
    }
  }
  return settings_.emplace_back(key, std::move(usual)).second;
}

void Draft::report(const std::string& config_file, std::vector<std::string>& notes) const {
  if (settings_.empty()) return;
  std::array<std::vector<std::string>, 2> lists;
  std::vector<std::string> unknown = config_ ? config_->keys() : std::vector<std::string>();
  for (const auto& [key, table] : settings_) {
    lists[std::erase(unknown, key)].push_back(fmt::format("\"{}\": {}", key, as_json(table)));
  }
  if (!lists[0].empty()) {
    notes.push_back(
        fmt::format("a checkpoint does not hold these, so they are the published code's: {{{}}}; a "
                    "config.json beside it overrides them",
                    fmt::join(lists[0], ", ")));
  }
  if (!lists[1].empty())
    notes.push_back(fmt::format("from '{}': {{{}}}", config_file, fmt::join(lists[1], ", ")));
  if (!unknown.empty())
    notes.push_back(fmt::format("'{}' has keys that this network does not use: {}", config_file,
                                list_weights(unknown)));
}

Program import_checkpoint(const std::filesystem::path& file, std::vector<std::string>& notes) {
  CheckpointData data = read_checkpoint(file);
  const Checkpoint original = detail::NetworkAccess::wrap(data);
  notes.insert(notes.end(), data.notes.begin(), data.notes.end());
  const std::filesystem::path config_file = file.parent_path() / "config.json";
  std::optional<JsonNode> config;
  if (std::error_code ignored; std::filesystem::exists(config_file, ignored)) {
    config = read_file(config_file, [](const auto& mapped) {
      JsonNode root = JsonNode::parse(mapped->bytes(), "a model's settings", 1 << 20);
      if (!root.is_object()) root.expected("an object");
      return root;
    });
  }
  try {
    for (int wrappers = 0; wrappers < 8; ++wrappers) {
      Draft network(detail::NetworkAccess::wrap(data), config);
      for (const Family* family : all_families) {
        if (family->recognises(network))
          return describe_as(*family, network, config_file.string(), notes);
      }
      if (!strip_shared_prefix(data)) break;
    }
    fail_unknown_family(original);
  } catch (const Error& error) {
    fail("cannot compile '{}': {}", file.string(), error.what());
  }
}

}  // namespace pointmill::families
