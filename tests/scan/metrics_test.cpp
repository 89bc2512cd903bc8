#include "pointmill/metrics.h"

#include "support/files.h"

namespace pointmill::test {
namespace {

using Classes = std::vector<std::int32_t>;

TEST(Metrics, PoolsScansAndCountsAbsentClassesAsZero) {
  Evaluation evaluation(Recipe::load("s3dis"));
  evaluation.add(Classes{0, 0, 0, -1}, Classes{0, 0, 1, 1});
  evaluation.add(Classes{1, 1}, Classes{1, -1});
  const Metrics metrics = evaluation.metrics();
  EXPECT_EQ(metrics.points, 4);
  EXPECT_EQ(metrics.ignored, 2);
  EXPECT_DOUBLE_EQ(metrics.accuracy, 75);
  EXPECT_DOUBLE_EQ(metrics.classes[1].iou, 50);
  EXPECT_DOUBLE_EQ(metrics.mean_class_accuracy, (200.0 / 3 + 100) / 13);
  EXPECT_DOUBLE_EQ(metrics.miou, (200.0 / 3 + 50) / 13);
}

TEST(Metrics, RefusesWhatCannotBeCompared) {
  Evaluation evaluation(Recipe::load("s3dis"));
  EXPECT_THAT([&] { evaluation.add(Classes{0}, Classes{}); }, fails_with("cannot compare"));
  EXPECT_THAT([&] { evaluation.add(Classes{0}, Classes{13}); }, fails_with("13 is not among"));
  EXPECT_THAT([&] { evaluation.metrics(); }, fails_with("no point"));
}

}  // namespace
}  // namespace pointmill::test
