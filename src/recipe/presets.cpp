#include <system_error>

#include "formats/read_file.h"
#include "formats/text_cells.h"
#include "recipe/pointcept.h"

namespace pointmill {
namespace {

// The published margin, 0.001, puts millimetre data exactly on the edge, where rounding decides.
constexpr std::string_view s3dis = R"({
  "features": ["centred_x", "centred_y", "z", "red", "green", "blue",
               "scaled_x", "scaled_y", "scaled_z"],
  "tiling": {"window": 1.0, "stride": 0.5, "margin": 0.0015, "chunk": 4096},
  "expects": {"units": "m", "height": [2.0, 6.5], "size": [0.8, 50.0]},
  "votes": 3,
  "classes": [
    {"name": "ceiling", "colour": [0, 255, 0]},
    {"name": "floor", "colour": [0, 0, 255]},
    {"name": "wall", "colour": [0, 255, 255]},
    {"name": "beam", "colour": [255, 255, 0]},
    {"name": "column", "colour": [255, 0, 255]},
    {"name": "window", "colour": [100, 100, 255]},
    {"name": "door", "colour": [200, 200, 100]},
    {"name": "table", "colour": [170, 120, 200]},
    {"name": "chair", "colour": [255, 0, 0]},
    {"name": "sofa", "colour": [200, 100, 100]},
    {"name": "bookcase", "colour": [10, 200, 100]},
    {"name": "board", "colour": [200, 200, 200]},
    {"name": "clutter", "colour": [50, 50, 50]}
  ]
})";

// As yanx27/Pointnet_Pointnet2_pytorch tests: it takes the first points, and then normalises them.
constexpr std::string_view modelnet40 = R"({
  "object": {"centre": "mean", "scale": "sphere", "sample": "first", "points": 1024,
             "measure": "sample"},
  "classes": [
    "airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone",
    "cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard",
    "lamp", "laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio",
    "range_hood", "sink", "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase",
    "wardrobe", "xbox"
  ]
})";

RecipeData generic(std::string_view output) {
  return parse_recipe(fmt::format(
      R"({{"object": {{"centre": "mean", "scale": "sphere"}}, "output": "{}"}})", output));
}

RecipeData named(RecipeData recipe, const std::string& name) {
  recipe.name = name;
  return recipe;
}

}  // namespace

std::vector<std::string> published_classes(bool of_rooms) {
  std::vector<std::string> names;
  for (const ClassInfo& info : parse_recipe(of_rooms ? s3dis : modelnet40).classes) {
    names.push_back(info.name);
  }
  return names;
}

std::vector<RecipeData> preset_recipes() {
  return {named(parse_recipe(s3dis), "s3dis"),     named(parse_recipe(modelnet40), "modelnet40"),
          named(generic("classes"), "classifier"), named(generic("positions"), "position"),
          named(generic("values"), "values"),      pointcept_preset({})};
}

RecipeData stored_recipe(std::string_view json) {
  RecipeData recipe = parse_recipe(json);
  if (!recipe.name.empty()) return recipe;
  for (const RecipeData& preset : preset_recipes()) {
    if (preset.json == recipe.json) return preset;
  }
  return named(recipe, "stored");
}

RecipeData load_recipe(const std::string& name_or_file) {
  std::string presets;
  for (const RecipeData& preset : preset_recipes()) {
    if (preset.name == name_or_file) return preset;
    presets += (presets.empty() ? "" : ", ") + preset.name;
  }
  if (trimmed(name_or_file).starts_with('{')) try {
      return named(parse_recipe(name_or_file), "given");
    } catch (const Error& error) {
      fail("cannot read the recipe that is given: {}", error.what());
    }
  if (std::error_code error; !std::filesystem::exists(name_or_file, error) && !error) {
    fail("the recipe '{}' is neither a file nor a preset; the presets are: {}", name_or_file,
         presets);
  }
  if (name_or_file.ends_with(".py")) {
    RecipeData recipe = recipe_from_config(name_or_file, {});
    recipe.config = name_or_file;
    return recipe;
  }
  const auto parse = [](const auto& file) { return parse_recipe(file->bytes()); };
  return named(read_file(name_or_file, parse), name_or_file);
}

}  // namespace pointmill
