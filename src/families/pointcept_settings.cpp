#include "families/pointcept_settings.h"

#include <fmt/format.h>

#include <map>

#include "base/fail.h"
#include "recipe/pointcept.h"

namespace pointmill::families {
namespace {

/// Empty unless it is a plain value or a list of those.
std::string setting_as_json(const PythonValue& value, bool is_inner = false) {
  using enum PythonValue::Kind;
  if (value.kind == none) return "null";
  if (value.kind == boolean) return value.number != 0 ? "true" : "false";
  if (value.kind == number) return fmt::to_string(value.number);
  if (value.kind == text) return json_quoted(value.text);
  if (value.kind != list || is_inner) return "";
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items()) {
    if (items.emplace_back(setting_as_json(item, true)).empty()) return "";
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

std::optional<JsonNode> settings_in_config(const std::filesystem::path& config,
                                           const std::optional<JsonNode>& own) {
  const PythonValue backbone = read_pointcept_config(config)["model"]["backbone"];
  if (backbone["type"].text != "PT-v3m1") return {};
  // What a config leaves out is the constructor's, which no published config uses.
  std::map<std::string, std::string> settings{{"enc_patch_size", "48"},
                                              {"dec_patch_size", "48"},
                                              {"enc_num_head", "[2, 4, 8, 16, 32]"},
                                              {"dec_num_head", "[4, 4, 8, 16]"},
                                              {"order", R"(["z", "z-trans"])"},
                                              {"pre_norm", "true"},
                                              {"qk_scale", "null"},
                                              {"stride", "2"}};
  if (backbone["enc_mode"].number != 0 || backbone["cls_mode"].number != 0) {
    std::erase_if(settings, [](const auto& entry) { return entry.first.starts_with("dec_"); });
  }
  for (auto& [key, json] : settings) {
    if (!backbone[key].is_missing()) json = setting_as_json(backbone[key]);
  }
  for (const std::string& key : own ? own->keys() : std::vector<std::string>()) {
    settings[key] = (*own)[key].dump();
  }
  std::vector<std::string> pairs;
  for (const auto& [key, json] : settings) {
    if (json.empty()) {
      fail("'{}' computes {:?}, and is not run; give that in a config.json beside the checkpoint",
           config.string(), key);
    }
    pairs.push_back(json_quoted(key) + ": " + json);
  }
  return JsonNode::parse(fmt::format("{{{}}}", fmt::join(pairs, ", ")), "a model's settings",
                         1 << 21);
}

}  // namespace pointmill::families
