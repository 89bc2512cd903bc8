#include "recipe/grid_recipe.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "recipe/choose.h"
#include "recipe/units.h"

namespace pointmill {
namespace {

GridSampling parse_grid(const JsonNode& node, bool for_objects) {
  for_objects ? node.allow_keys({"size", "centre", "scale"})
              : node.allow_keys({"size", "centre", "scale", "fragments", "part"});
  GridSampling grid{node["size"].number(1e-9, 1e9), parse_placement(node, false)};
  if (node.has("fragments")) {
    const std::string word = node["fragments"].dump();
    if (word != "true" && word != "false") node["fragments"].expected("true or false");
    grid.fragments = word == "true";
  }
  if (node.has("part")) grid.part = node["part"].integer(100, 100'000'000);
  return grid;
}

std::vector<std::string> parse_texts(const JsonNode& root, const std::string& key) {
  std::vector<std::string> texts;
  if (!root.has(key)) return texts;
  for (const JsonNode& node : root[key].items(true)) texts.push_back(node.text());
  return texts;
}

std::string state_feature(const Feature& feature) {
  if (feature.kind == Feature::Kind::position) return {"xyz"[feature.axis]};
  if (feature.kind == Feature::Kind::normal) return {'n', "xyz"[feature.axis]};
  return feature.divisor == 1 ? feature.field
                              : fmt::format("{} / {}", feature.field, feature.divisor);
}

std::string state_placement(const Placement& placement) {
  constexpr std::array centres{"centred on their mean", "centred on their box",
                               "not centred",           "centred on their floor",
                               "centred in x and y",    "moved to their lowest corner"};
  constexpr std::array scales{" and scaled into the unit sphere", " and scaled into the unit cube",
                              ""};
  return centres.at(static_cast<int>(placement.centre)) +
         (placement.scale == Placement::Scale::fixed
              ? fmt::format(" and divided by {}", placement.divisor)
              : std::string(scales.at(static_cast<int>(placement.scale))));
}

}  // namespace

Placement parse_placement(const JsonNode& node, bool required) {
  Placement placement;
  if (required || node.has("centre")) {
    placement.centre = choose<Placement::Centre>(
        node["centre"], {"mean", "bounds", "none", "floor", "footprint", "corner"});
  }
  if (!required && !node.has("scale")) return placement;
  if (const JsonNode scale = node["scale"]; scale.dump().starts_with('"')) {
    placement.scale = choose<Placement::Scale>(scale, {"sphere", "bounds", "none"}, " or a number");
  } else {
    placement.scale = Placement::Scale::fixed;
    placement.divisor = scale.number(1e-9, 1e9);
  }
  return placement;
}

void parse_grid_keys(const JsonNode& root, RecipeData& recipe) {
  const bool for_objects = root.has("object");
  recipe.grid = parse_grid(root["grid"], for_objects);
  if (!for_objects) {
    root["scene"].allow_keys({"centre", "scale"});
    recipe.placement = parse_placement(root["scene"], true);
    // Rooms and strays are told apart at the scale of a window: a metre, for cells of 2 cm.
    const double window = 50 * recipe.grid->size * recipe.placement.divisor;
    recipe.tiling = {window, window};
  }
  const auto has_colour = [](const Feature& one) { return one.kind == Feature::Kind::colour; };
  if (root.has("colour") || std::ranges::any_of(recipe.features, has_colour)) {
    if (!root.has("colour")) {
      fail("the key 'colour' is missing; it gives the model's black and white, as in [0, 1]");
    }
    const std::vector<JsonNode> ends = root["colour"].items();
    if (ends.size() != 2) root["colour"].expected("[black, white], such as [0, 1] or [-1, 1]");
    recipe.colour = {ends[0].number(-1e6, 1e6), ends[1].number(-1e6, 1e6)};
  }
  if (root.has("name")) recipe.name = root["name"].text();
  recipe.assumed = parse_texts(root, "assumed");
  recipe.warnings = parse_texts(root, "warnings");
}

std::vector<std::string> state_grid_recipe(const RecipeData& recipe) {
  std::vector<std::string> features;
  std::string colour;
  for (const Feature& feature : recipe.features) {
    features.push_back(state_feature(feature));
    if (feature.kind != Feature::Kind::colour) continue;
    colour = fmt::format(", with colour from {} to {}", recipe.colour[0], recipe.colour[1]);
  }
  const bool has_unit = recipe.expects.unit && recipe.placement.scale == Placement::Scale::none;
  std::vector<std::string> notes{fmt::format(
      "points are {}, and sampled on a grid of {}{}; the model gets {}{}",
      state_placement(recipe.placement), recipe.grid->size,
      has_unit ? " " + unit_symbol(*recipe.expects.unit) : "", fmt::join(features, ", "), colour)};
  if (recipe.assumed.empty()) return notes;
  notes.push_back(fmt::format(
      "the model's files do not tell these keys of the recipe, so they are assumed: {}; to change "
      "one, pass such as --recipe '{{\"extends\": \"default\", {}}}'",
      fmt::join(recipe.assumed, ", "),
      std::ranges::count(recipe.assumed, "grid.size") > 0 || colour.empty()
          ? R"("grid": {"size": 0.05})"
          : (recipe.colour[0] == 0 ? R"("colour": [-1, 1])" : R"("colour": [0, 1])")));
  return notes;
}

}  // namespace pointmill
