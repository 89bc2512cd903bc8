// What labelling on a grid does when the network runs out of device memory.

#include <gmock/gmock.h>

#include "backend/cuda/runtime/driver.h"
#include "scan/rooms.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class VoxelLabelling : public testing::Test {
 protected:
  /// A point's class is its brightest colour, whatever else the network sees.
  Labels label(std::int64_t rows_that_fit, bool fragments) {
    const auto brightest = [&](const BatchView& batch) {
      if (batch.offset.back() > rows_that_fit) {
        ++refusals;
        throw cuda::OutOfMemory("the card is full");
      }
      return std::vector<float>(batch.points.begin(), batch.points.end());
    };
    return label_points({DeviceKind::cpu}, points, {.run = brightest, .batch_rows = 1'000'000},
                        recipe, {.fragments = fragments});
  }

  const Points points = room(60'000);
  const RecipeData recipe = parse_recipe(R"({"features": ["color"], "colour": [0, 1],
      "scene": {"centre": "floor", "scale": "none"}, "grid": {"size": 0.02},
      "classes": ["red", "green", "blue"]})");
  int refusals = 0;
};

TEST_F(VoxelLabelling, RunsFewerFragmentsAtOnceBeforeItCutsTheScene) {
  const Labels labels = label(60'000, true);
  EXPECT_EQ(refusals, 1);
  EXPECT_THAT(labels.warnings, Not(Contains(HasSubstr("ran out of memory"))));
  expect_equal(labels, label(1'000'000, true));
}

TEST_F(VoxelLabelling, CutsTheSceneAndWarns) {
  const Labels labels = label(20'000, false);
  EXPECT_THAT(labels.warnings, Contains(HasSubstr("ran out of memory")));
  EXPECT_THAT(labels.notes, Contains(HasSubstr("overlapping parts")));
  expect_equal(labels, label(1'000'000, false));
}

TEST_F(VoxelLabelling, RefusesPartsTooSmallToMeanAnything) {
  EXPECT_THAT([&] { label(100, false); }, fails_with("free some, or use --device cpu"));
}

}  // namespace
}  // namespace pointmill::test
