#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "recipe/recipe.h"

namespace pointmill {
namespace {

using nlohmann::json;

constexpr std::size_t max_bytes = 1 << 20;
constexpr int max_depth = 8;
// With at most 18 windows over a point on each axis, these keep its votes within 32 bits.
constexpr int max_chunk = 1 << 17;
constexpr int max_votes = 100;
constexpr double max_overlap = 16;

/// A JSON value that knows where it is, for messages.
struct Node {
  const json& value;
  std::string path;

  [[noreturn]] void expected(std::string_view what) const {
    fail("{} must be {}, not {:.60}", path.empty() ? "a recipe" : "'" + path + "'", what,
         value.dump(-1, ' ', true));
  }

  std::string path_of(const std::string& key) const {
    return path.empty() ? key : path + "." + key;
  }

  void allow_keys(std::initializer_list<std::string_view> keys) const {
    if (!value.is_object()) expected("an object");
    for (const auto& item : value.items()) {
      if (std::ranges::find(keys, item.key()) != keys.end()) continue;
      fail("the key '{}' is unknown; the keys there are: {}", path_of(item.key()),
           fmt::join(keys, ", "));
    }
  }

  bool has(const std::string& key) const { return value.contains(key); }

  Node operator[](const std::string& key) const {
    if (!has(key)) fail("the key '{}' is missing", path_of(key));
    return {value[key], path_of(key)};
  }

  std::vector<Node> items() const {
    if (!value.is_array() || value.empty()) expected("a list that is not empty");
    std::vector<Node> nodes;
    for (const json& item : value)
      nodes.push_back({item, fmt::format("{}[{}]", path, nodes.size())});
    return nodes;
  }

  double number(double lowest, double highest, std::string_view kind = "a number") const {
    if (!value.is_number() || value.get<double>() < lowest || value.get<double>() > highest) {
      expected(fmt::format("{} from {} to {}", kind, lowest, highest));
    }
    return value.get<double>();
  }

  int integer(int lowest, int highest) const {
    const double found = number(lowest, highest, "a whole number");
    if (found != std::floor(found)) expected("a whole number");
    return static_cast<int>(found);
  }

  std::string text() const {
    if (!value.is_string() || value.get<std::string>().empty()) expected("a name in quotes");
    return value.get<std::string>();
  }
};

Feature parse_feature(const Node& node) {
  using enum Feature::Kind;
  const std::string name = node.text();
  if (name == "red" || name == "green" || name == "blue") return {colour, 0, name};
  if (constexpr std::string_view prefix = "field:"; name.starts_with(prefix) && name != prefix) {
    return {field, 0, name.substr(prefix.size())};
  }
  for (int axis = 0; axis < 3; ++axis) {
    const std::string letter(1, "xyz"[axis]);
    if (name == letter) return {position, axis};
    if (name == "scaled_" + letter) return {scaled, axis};
    if (name == "centred_" + letter && axis < 2) return {centred, axis};
  }
  node.expected(
      "one of x, y, z, centred_x, centred_y, scaled_x, scaled_y, scaled_z, red, green, blue and "
      "field:NAME");
}

Tiling parse_tiling(const Node& node) {
  node.allow_keys({"window", "stride", "margin", "chunk"});
  Tiling tiling;
  tiling.window = node["window"].number(1e-6, 1e9);
  // A stride beyond the window would leave points that no window holds.
  tiling.stride = node["stride"].number(tiling.window / max_overlap, tiling.window);
  if (node.has("margin")) tiling.margin = node["margin"].number(0, tiling.stride / 4);
  tiling.chunk = node["chunk"].integer(1, max_chunk);
  return tiling;
}

/// Steps of the golden ratio keep the hues of any number of classes apart.
std::array<std::uint8_t, 3> default_colour(std::size_t index) {
  std::array<std::uint8_t, 3> colour{};
  for (int channel = 0; channel < 3; ++channel) {
    const double hue = std::fmod(static_cast<double>(index) * 0.618034 + channel / 3.0, 1.0);
    colour[channel] = static_cast<std::uint8_t>(40 + 400 * std::abs(hue - 0.5));
  }
  return colour;
}

ClassInfo parse_class(const Node& node, std::size_t index) {
  if (!node.value.is_object()) return {node.text(), default_colour(index)};
  node.allow_keys({"name", "colour"});
  ClassInfo info{node["name"].text(), default_colour(index)};
  if (!node.has("colour")) return info;
  const std::vector<Node> channels = node["colour"].items();
  if (channels.size() != 3) node["colour"].expected("[red, green, blue]");
  for (int channel = 0; channel < 3; ++channel) {
    info.colour[channel] = static_cast<std::uint8_t>(channels[channel].integer(0, 255));
  }
  return info;
}

json parse_json(std::string_view text) {
  if (text.size() > max_bytes) fail("a recipe is a JSON file of {} bytes at most", max_bytes);
  // Left alone, the parser would keep the last of two equal keys without a word.
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > max_depth) fail("it is nested too deeply for a recipe");
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      fail("the key '{}' appears twice", value.get<std::string>());
    }
    return true;
  };
  try {
    return json::parse(text, check, true, /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON in UTF-8: {:.200}", message.substr(message.find("] ") + 2));
  }
}

}  // namespace

RecipeData parse_recipe(std::string_view text) {
  const json document = parse_json(text);
  const Node root{document, ""};
  root.allow_keys({"features", "tiling", "votes", "colour_range", "classes"});
  RecipeData recipe;
  for (const Node& node : root["features"].items()) recipe.features.push_back(parse_feature(node));
  recipe.tiling = parse_tiling(root["tiling"]);
  if (root.has("votes")) recipe.votes = root["votes"].integer(1, max_votes);
  if (root.has("colour_range")) recipe.colour_range = root["colour_range"].number(1, 0x1p32);
  std::set<std::string> names;
  for (const Node& node : root["classes"].items()) {
    recipe.classes.push_back(parse_class(node, recipe.classes.size()));
    if (!names.insert(recipe.classes.back().name).second) node.expected("a name of its own");
  }
  recipe.json = document.dump();
  return recipe;
}

}  // namespace pointmill
