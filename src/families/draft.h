#pragma once

#include <optional>
#include <tuple>

#include "base/json_node.h"
#include "families/network_state.h"

namespace pointmill::families {

/// A network, with what families have in common.
class Draft : public Network {
 public:
  Draft(const Checkpoint& weights, std::optional<JsonNode> config);

  /// Whether the name of any weight starts with it.
  bool has(const std::string& prefix) const;
  /// Empty if it is missing.
  std::vector<std::int64_t> shape_of(const std::string& weights) const;
  /// Of a layer, or `otherwise` if its weights are missing.
  int inputs_of(const std::string& layer, int otherwise) const;

  /// A linear that must have a bias.
  Value biased(Value x, const std::string& name);
  /// That, a batch norm and a ReLU.
  Value block(Value x, const std::string& linear, const std::string& norm);
  /// Blocks with the names `stem`1 and `norm_stem``first_norm`, and so on.
  Value blocks(Value x, const std::string& stem, int count, const std::string& norm_stem,
               int first_norm = 1);

  using Table = std::vector<std::vector<double>>;
  struct Range {
    double lowest;
    double highest;
    bool whole;
  };
  /// What weights do not show: from config.json, or from a pickled module's `attribute`, or else
  /// `usual`. With `{}` in it, the attribute has a row for each number from 1 on.
  Table setting(const std::string& key, const std::string& attribute, Table usual, Range range);
  /// A setting of one or more of `words`, which are JSON, as their numbers.
  std::vector<int> choices(const std::string& key, const std::vector<std::string>& words,
                           std::vector<int> usual);
  /// A setting that is seldom made, or 0.
  double optional_number(const std::string& key);

  /// Tells the settings in use, and where they are from.
  void report(const std::string& config_file, std::vector<std::string>& notes) const;

 private:
  std::optional<JsonNode> config_;
  enum Origin { published, configured, pickled };
  std::vector<std::tuple<std::string, std::string, Origin>> settings_;  ///< With their JSON.
};

}  // namespace pointmill::families
