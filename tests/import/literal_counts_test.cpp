#include "import/literal_counts.h"

#include <gmock/gmock.h>

#include "program/builder.h"

namespace pointmill {
namespace {

std::vector<std::string> notes_for(Reduction pooling, Binary function, float number) {
  Builder builder;
  const ValueId pooled = builder.reduce(pooling, builder.input("x", point_rows, 3));
  const ValueId features = builder.unary(Unary::tanh, pooled);
  builder.set_name("culprit");
  builder.output(
      "y", builder.binary(function, features, builder.constant(cloud_rows, std::vector{number})));
  return lifting::literal_counts(builder.finish(), 100);
}

TEST(LiteralCounts, NamesTheNodeThatScalesASumByTheExportsSize) {
  for (const float number : {100.0F, 0.01F, 99.0F, 10.0F, 0.1F, 300.0F}) {
    EXPECT_THAT(notes_for(Reduction::sum, Binary::divide, number),
                testing::ElementsAre(testing::HasSubstr("'culprit'")))
        << number;
  }
}

TEST(LiteralCounts, PassesOverOtherConstants) {
  for (const float number : {0.0F, 1.0F, 0.5F, 7.0F, 1e12F}) {
    EXPECT_TRUE(notes_for(Reduction::sum, Binary::multiply, number).empty()) << number;
  }
  EXPECT_TRUE(notes_for(Reduction::mean, Binary::add, 1e-5F).empty());
  EXPECT_TRUE(notes_for(Reduction::max, Binary::divide, 100).empty());
}

}  // namespace
}  // namespace pointmill
