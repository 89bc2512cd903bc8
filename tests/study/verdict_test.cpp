#include "study/verdict.h"

#include <gmock/gmock.h>

namespace pointmill::studies {
namespace {

using testing::HasSubstr;

Row row_of(bool has_8_bits, std::vector<double> microseconds, double agreement = 100) {
  Row row{.has_8_bits = has_8_bits, .microseconds = std::move(microseconds)};
  row.simulated = row.microseconds.empty();
  row.comparison.agreement = {agreement, 0.1};
  row.within_budget = agreement >= 99.5;
  return row;
}

Conclusion verdict_on(const std::vector<Row>& others) {
  Findings findings{.budget = {.min_agreement = 99.5},
                    .workloads = {{1, 4096}, {256, 4096}},
                    .rows = {row_of(false, {100, 9000}), row_of(false, {30, 2000})}};
  findings.rows.insert(findings.rows.end(), others.begin(), others.end());
  return conclude(findings);
}

TEST(StudyVerdict, ComparesWithTheFastestWiderRow) {
  EXPECT_EQ(verdict_on({row_of(true, {20, 1000})}).headline, "8 bits pay here.");
  const Conclusion partly = verdict_on({row_of(true, {29, 1250})});
  EXPECT_TRUE(partly.pays);
  EXPECT_THAT(partly.headline, HasSubstr("on 1 of the 2 workloads"));
  EXPECT_THAT(partly.reasons[0], HasSubstr("1.60 times"));
  EXPECT_FALSE(verdict_on({row_of(true, {29, 1900})}).pays);
}

TEST(StudyVerdict, CountsOnlyTimedRowsWithinTheBudget) {
  const Conclusion found = verdict_on({row_of(true, {10, 500}, 93), row_of(true, {})});
  EXPECT_FALSE(found.pays);
  EXPECT_THAT(found.headline, HasSubstr("do not pay"));
  EXPECT_TRUE(verdict_on({row_of(false, {10, 500}, 99), row_of(true, {20, 1000})}).pays);
}

TEST(StudyVerdict, DoesNotDecideWhatTheFiguresCannot) {
  const Conclusion close = verdict_on({row_of(true, {20, 1000}, 99.45)});
  EXPECT_FALSE(close.pays);
  EXPECT_THAT(close.headline, HasSubstr("may pay"));
  EXPECT_THAT(verdict_on({{.omitted = "out of memory", .has_8_bits = true}}).headline,
              HasSubstr("no verdict"));
}

}  // namespace
}  // namespace pointmill::studies
