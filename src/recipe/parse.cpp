#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/json_node.h"
#include "pointmill/frame.h"
#include "recipe/grid_recipe.h"
#include "recipe/object_recipe.h"

namespace pointmill {
namespace {

constexpr std::size_t max_bytes = 1 << 20;
// With at most 18 windows over a point on each axis, these keep its votes within 32 bits.
constexpr int max_chunk = 1 << 17;
constexpr int max_votes = 100;
constexpr double max_overlap = 16;

Feature parse_feature(const JsonNode& node) {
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

Feature parse_object_feature(const JsonNode& node) {
  const std::string name = node.text();
  if (name == "nx" || name == "ny" || name == "nz")
    return {Feature::Kind::normal, name[1] - 'x', name};
  const std::set<std::string> shared{"x", "y", "z", "red", "green", "blue"};
  if (shared.contains(name) || name.starts_with("field:")) return parse_feature(node);
  node.expected("one of x, y, z, nx, ny, nz, red, green, blue and field:NAME");
}

/// Pointcept's keys stand for three each, and a field may be divided: "field:intensity/255".
void add_grid_features(const JsonNode& node, std::vector<Feature>& features) {
  const std::map<std::string, std::string_view> keys{{"coord", R"(["x", "y", "z"])"},
                                                     {"color", R"(["red", "green", "blue"])"},
                                                     {"colour", R"(["red", "green", "blue"])"},
                                                     {"normal", R"(["nx", "ny", "nz"])"}};
  if (const auto key = keys.find(node.text()); key != keys.end()) {
    for (const JsonNode& own : JsonNode::parse(key->second, "features", max_bytes).items()) {
      features.push_back(parse_object_feature(own));
    }
    return;
  }
  Feature& feature = features.emplace_back(parse_object_feature(node));
  const std::size_t slash = feature.field.rfind('/');
  if (slash == std::string::npos) return;
  const std::string_view number = std::string_view(feature.field).substr(slash + 1);
  const auto [end, error] = std::from_chars(number.begin(), number.end(), feature.divisor);
  if (error != std::errc() || end != number.end() || slash == 0 ||
      !std::isnormal(feature.divisor)) {
    node.expected("field:NAME, or field:NAME/DIVISOR with a number other than 0");
  }
  feature.field.resize(slash);
}

Tiling parse_tiling(const JsonNode& node) {
  node.allow_keys({"window", "stride", "margin", "chunk"});
  Tiling tiling;
  tiling.window = node["window"].number(1e-6, 1e9);
  // A stride beyond the window would leave points that no window holds.
  tiling.stride = node["stride"].number(tiling.window / max_overlap, tiling.window);
  if (node.has("margin")) tiling.margin = node["margin"].number(0, tiling.stride / 4);
  tiling.chunk = node["chunk"].integer(1, max_chunk);
  return tiling;
}

Expectations::Range parse_range(const JsonNode& node) {
  const std::vector<JsonNode> ends = node.items();
  if (ends.size() != 2) node.expected("[least, most]");
  const double least = ends[0].number(1e-6, 1e9);
  return {least, ends[1].number(least, 1e9)};
}

Expectations parse_expectations(const JsonNode& node) {
  node.allow_keys({"units", "height", "size"});
  Expectations expects;
  if (node.has("units")) {
    const std::string name = node["units"].text();
    try {
      expects.unit = parse_unit(name);
    } catch (const Error&) {
      node["units"].expected("one of m, cm, mm, ft, us-ft and in");
    }
  }
  if (node.has("height")) expects.height = parse_range(node["height"]);
  if (node.has("size")) expects.size = parse_range(node["size"]);
  return expects;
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

ClassInfo parse_class(const JsonNode& node, std::size_t index) {
  if (!node.is_object()) return {node.text(), default_colour(index)};
  node.allow_keys({"name", "colour"});
  ClassInfo info{node["name"].text(), default_colour(index)};
  if (!node.has("colour")) return info;
  const std::vector<JsonNode> channels = node["colour"].items();
  if (channels.size() != 3) node["colour"].expected("[red, green, blue]");
  for (int channel = 0; channel < 3; ++channel) {
    info.colour[channel] = static_cast<std::uint8_t>(channels[channel].integer(0, 255));
  }
  return info;
}

}  // namespace

RecipeData parse_recipe(std::string_view text) {
  const JsonNode root = JsonNode::parse(text, "a recipe", max_bytes);
  RecipeData recipe{.json = root.dump()};
  if (root.has("extends")) {
    recipe.extends = root["extends"].text();
    return recipe;
  }
  const bool for_objects = root.has("object");
  if (root.has("grid")) {
    for_objects
        ? root.allow_keys({"features", "object", "grid", "expects", "colour", "colour_range",
                           "classes", "values", "output", "name", "assumed", "warnings"})
        : root.allow_keys({"features", "scene", "object", "grid", "expects", "colour",
                           "colour_range", "classes", "name", "assumed", "warnings"});
    for (const JsonNode& node : root["features"].items()) add_grid_features(node, recipe.features);
    parse_grid_keys(root, recipe);
  } else if (for_objects) {
    root.allow_keys({"features", "object", "grid", "expects", "colour_range", "classes", "values",
                     "output", "extends"});
  } else {
    root.allow_keys({"features", "tiling", "object", "grid", "expects", "votes", "colour_range",
                     "classes", "extends"});
    recipe.tiling = parse_tiling(root["tiling"]);
  }
  if (for_objects) {
    if (root.has("expects")) root["expects"].allow_keys({"units"});
    recipe.tiling.chunk = 0;
  }
  const auto list = [&](const std::string& key) {
    return for_objects && !root.has(key) ? std::vector<JsonNode>() : root[key].items();
  };
  for (const JsonNode& node : recipe.grid ? std::vector<JsonNode>() : list("features"))
    recipe.features.push_back(for_objects ? parse_object_feature(node) : parse_feature(node));
  if (root.has("expects")) recipe.expects = parse_expectations(root["expects"]);
  if (root.has("votes")) recipe.votes = root["votes"].integer(1, max_votes);
  if (root.has("colour_range")) recipe.colour_range = root["colour_range"].number(1, 0x1p32);
  std::set<std::string> names;
  for (const JsonNode& node : list("classes")) {
    recipe.classes.push_back(parse_class(node, recipe.classes.size()));
    if (!names.insert(recipe.classes.back().name).second) node.expected("a name of its own");
  }
  return for_objects ? parse_object_recipe(root, recipe).base : recipe;
}

void require_whole(const RecipeData& recipe) {
  if (recipe.extends.empty()) return;
  fail(
      "the recipe '{}' extends another, so it needs a model; give a whole recipe or a preset, or "
      "in C++ call Recipe::fitted_to first",
      recipe.name);
}

}  // namespace pointmill
