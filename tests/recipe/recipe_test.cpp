#include "recipe/recipe.h"

#include "support/files.h"

namespace pointmill::test {
namespace {

const std::string valid = R"({
  "features": ["centred_y", "scaled_z", "blue", "field:intensity"],
  "tiling": {"window": 4, "stride": 2, "chunk": 100},
  "classes": ["ground", {"name": "tree", "colour": [1, 2, 3]}]
})";

auto parsing_with(const std::string& part, const std::string& replacement) {
  return
      [=] { parse_recipe(std::string(valid).replace(valid.find(part), part.size(), replacement)); };
}

TEST(Recipe, ReadsEveryPart) {
  const RecipeData recipe = parse_recipe(valid);
  using enum Feature::Kind;
  using testing::FieldsAre;
  EXPECT_THAT(
      recipe.features,
      testing::ElementsAre(FieldsAre(centred, 1, "", 1), FieldsAre(scaled, 2, "", 1),
                           FieldsAre(colour, 0, "blue", 1), FieldsAre(field, 0, "intensity", 1)));
  EXPECT_THAT(recipe.tiling, FieldsAre(4, 2, 0, 100));
  EXPECT_EQ(recipe.votes, 1);
  EXPECT_THAT(recipe.classes.back(), FieldsAre("tree", testing::ElementsAre(1, 2, 3)));
}

TEST(Recipe, ErrorsNameTheKey) {
  EXPECT_THAT(parsing_with("stride", "strid"), fails_with("'tiling.strid' is unknown"));
  EXPECT_THAT(parsing_with("\"stride\": 2,", ""), fails_with("'tiling.stride' is missing"));
  EXPECT_THAT(parsing_with("stride", "window"), fails_with("'window' appears twice"));
  EXPECT_THAT(parsing_with("2,", "5,"), fails_with("'tiling.stride' must be a number from"));
  EXPECT_THAT(parsing_with("100", "1.5"), fails_with("'tiling.chunk' must be a whole number"));
  EXPECT_THAT(parsing_with("100", "\"100\""), fails_with("'tiling.chunk'"));
  EXPECT_THAT(parsing_with("blue", "bleu"), fails_with("'features[2]' must be one of"));
  EXPECT_THAT(parsing_with("3]", "300]"), fails_with("'classes[1].colour[2]'"));
  EXPECT_THAT(parsing_with("tree", "ground"), fails_with("'classes[1]' must be a name of its own"));
  EXPECT_THAT(parsing_with("100}", "100"), fails_with("line 5"));
  EXPECT_THAT(parsing_with("100", std::string(100'000, '[')), fails_with("nested too deeply"));
}

TEST(Recipe, AnUnknownNameListsThePresets) {
  EXPECT_THAT([] { load_recipe("s3dsi"); }, fails_with("the presets are: s3dis"));
}

}  // namespace
}  // namespace pointmill::test
