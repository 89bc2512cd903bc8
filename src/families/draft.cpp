#include "families/draft.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"

namespace pointmill::families {
namespace {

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

}  // namespace pointmill::families
