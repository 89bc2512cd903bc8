#include "recipe/object_recipe.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "recipe/choose.h"
#include "recipe/grid_recipe.h"

namespace pointmill {
namespace {

using Kind = ObjectOutput::Kind;

constexpr int max_points = 1 << 20;

void parse_steps(const JsonNode& node, ObjectRecipe& recipe) {
  node.allow_keys({"centre", "scale", "sample", "points", "fewer", "measure"});
  recipe.base.placement = parse_placement(node, true);
  if (node.has("sample")) {
    recipe.sample =
        choose<ObjectRecipe::Sample>(node["sample"], {"all", "random", "first", "farthest"});
  }
  if (recipe.sample == ObjectRecipe::Sample::all) {
    for (const char* key : {"points", "fewer", "measure"}) {
      if (node.has(key)) fail("'object.{}' needs an 'object.sample' other than \"all\"", key);
    }
    return;
  }
  recipe.points = node["points"].integer(1, max_points);
  if (node.has("fewer")) {
    recipe.fewer = choose<ObjectRecipe::Fewer>(node["fewer"], {"keep", "repeat", "refuse"});
  }
  if (node.has("measure"))
    recipe.measures_sample = choose<bool>(node["measure"], {"all", "sample"});
}

ObjectOutput parse_value(const JsonNode& node) {
  if (!node.is_object()) return {Kind::number, node.text()};
  node.allow_keys({"name", "kind"});
  const int after_scores = choose<int>(node["kind"], {"number", "position", "direction"});
  return {static_cast<Kind>(after_scores + 1), node["name"].text()};
}

ObjectRecipe reparsed(const RecipeData& recipe) {
  require_whole(recipe);
  if (!is_for_objects(recipe)) {
    fail("the recipe '{}' labels points, not whole objects; see docs/objects.md", recipe.name);
  }
  return parse_object_recipe(JsonNode::parse(recipe.json, "a recipe", recipe.json.size()), recipe);
}

void take_features(ObjectRecipe& recipe, int inputs) {
  RecipeData& base = recipe.base;
  if (inputs != 3 && inputs != 6) {
    fail(
        "the recipe '{}' gives a model x, y and z, with or without normals, but this one has {} "
        "inputs; list its features in a JSON file (see docs/objects.md), and pass that with "
        "--recipe",
        base.name, inputs);
  }
  for (int axis = 0; axis < 3; ++axis) base.features.push_back({Feature::Kind::position, axis});
  if (inputs == 3) return;
  for (int axis = 0; const char* name : {"nx", "ny", "nz"})
    base.features.push_back({Feature::Kind::normal, axis++, name});
  recipe.notes.emplace_back("the model's 6 inputs are taken as x, y, z and the normal");
}

void take_outputs(ObjectRecipe& recipe, Kind kind, int numbers) {
  const int width = width_of(kind);
  if (numbers % width != 0) {
    fail("the recipe '{}' takes the model's numbers in threes, but it has {}", recipe.base.name,
         numbers);
  }
  constexpr std::array stems{"", "value", "position", "direction"};
  const std::string stem = stems.at(static_cast<int>(kind));
  for (int index = 0; index < numbers / width; ++index) {
    const std::string number = (stem.empty() ? "" : "_") + std::to_string(index);
    recipe.outputs.push_back({kind, numbers == width && !stem.empty() ? stem : stem + number});
  }
  if (kind != Kind::number || numbers % 3 != 0) return;
  recipe.notes.push_back(fmt::format(
      "the model's {} numbers are given as they are; if they are a position, --recipe position "
      "maps it back to the scan's frame",
      numbers));
}

}  // namespace

ObjectRecipe parse_object_recipe(const JsonNode& root, RecipeData base) {
  ObjectRecipe recipe{.base = std::move(base)};
  parse_steps(root["object"], recipe);
  if (std::ranges::count(std::array{root.has("classes"), root.has("values"), root.has("output")},
                         true) != 1) {
    fail("a recipe for objects needs exactly one of the keys 'classes', 'values' and 'output'");
  }
  for (const ClassInfo& info : recipe.base.classes) {
    recipe.outputs.push_back({Kind::class_score, info.name});
  }
  if (root.has("output")) {
    recipe.unnamed = choose<Kind>(root["output"], {"classes", "values", "positions", "directions"});
  }
  if (!root.has("values")) return recipe;
  // Each is a column of a table of results, beside these.
  std::set<std::string> names{"name", "points", "error"};
  for (const JsonNode& node : root["values"].items()) {
    const ObjectOutput& output = recipe.outputs.emplace_back(parse_value(node));
    bool is_new = names.insert(output.name).second;
    for (const char* axis : {"_x", "_y", "_z"}) {
      if (width_of(output.kind) == 3) is_new &= names.insert(output.name + axis).second;
    }
    if (!is_new) node.expected("a name of its own, and none of name, points and error");
  }
  return recipe;
}

bool has_classes(const RecipeData& recipe) {
  return !is_for_objects(recipe) || reparsed(recipe).classifies();
}

ObjectRecipe sized_object_recipe(const RecipeData& recipe, int inputs, int outputs) {
  ObjectRecipe sized = reparsed(recipe);
  if (recipe.features.empty()) take_features(sized, inputs);
  if (sized.unnamed) take_outputs(sized, *sized.unnamed, outputs);
  int numbers = 0;
  for (const ObjectOutput& output : sized.outputs) numbers += width_of(output.kind);
  if (std::ssize(sized.base.features) != inputs || numbers != outputs) {
    fail("the recipe '{}' has {} features and {} {}, but the model has {} and {}", recipe.name,
         sized.base.features.size(), numbers, sized.classifies() ? "classes" : "numbers", inputs,
         outputs);
  }
  if (recipe.grid) {
    for (const auto& more : {state_grid_recipe(recipe), recipe.warnings}) {
      sized.notes.insert(sized.notes.end(), more.begin(), more.end());
    }
  }
  const bool normalises = recipe.placement.centre == Placement::Centre::mean &&
                          recipe.placement.scale == Placement::Scale::sphere;
  if (sized.unnamed && recipe.features.empty() && normalises) {
    sized.notes.emplace_back(
        "each object is centred on its mean and scaled into the unit sphere; a model that learnt "
        "from other input needs a recipe of its own (see docs/objects.md)");
  }
  return sized;
}

}  // namespace pointmill
