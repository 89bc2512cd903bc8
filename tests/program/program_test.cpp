#include "program/analysis.h"
#include "program/lower.h"
#include "program/passes/passes.h"
#include "program/print.h"
#include "program/stages.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using testing::ElementsAre;

TEST(Verifier, RefusesMalformedOperationsByName) {
  RandomBuilder b;
  const ValueId x = b.points(3);
  const ValueId pooled = b.reduce(Reduction::max, x);
  const ValueId pair = b.slice(x, 0, 2);
  b.set_name("node");
  EXPECT_THAT([&] { b.binary(Binary::add, x, pair); }, fails_with("'node' is malformed"));
  EXPECT_THAT([&] { b.slice(x, 2, 2); }, fails_with("widths"));
  EXPECT_THAT([&] { b.linear(x, std::vector<float>(7)); }, fails_with("widths"));
  EXPECT_THAT([&] { b.reduce(Reduction::max, pooled); }, fails_with("row set"));
  EXPECT_THAT([&] { b.transform(x, x); }, fails_with("row sets"));
  EXPECT_THAT([&] { b.input("huge", point_rows, max_channels + 1); }, fails_with("limit"));
  EXPECT_THAT([&] { b.finish(); }, fails_with("no outputs"));
}

TEST(Analysis, OnlyMaxAndMinPoolingIgnoresDuplicates) {
  EXPECT_TRUE(ignores_duplicate_points(optimize(network("segmenter")).program));
  EXPECT_FALSE(ignores_duplicate_points(optimize(network("small")).program));
  RandomBuilder b;
  const ValueId x = b.points(2);
  const ValueId share = b.binary(Binary::divide, x, b.count(point_rows));
  EXPECT_FALSE(ignores_duplicate_points(b.finish_with({share})));
}

std::vector<std::string> summaries(const Program& program, const StageRules& rules) {
  std::vector<std::string> lines;
  for (const Stage& stage : plan_stages(program, rules)) {
    lines.push_back(describe(program, stage).summary);
  }
  return lines;
}

TEST(Stages, PrefixIsRecomputedWhenCheapAndStoredOtherwise) {
  RandomBuilder b;
  const ValueId local = b.dense(b.points(3), 8);
  const ValueId pooled = b.reduce(Reduction::max, b.dense(local, 4));
  const Program program = lower(b.finish_with({b.binary(Binary::add, local, b.dense(pooled, 8))}));
  EXPECT_THAT(summaries(program, {3}),
              ElementsAre("load 3, linear 8, linear 4, pool max", "load 4, linear 8, store",
                          "load 3, linear 8, broadcast, add, store"));
  EXPECT_THAT(summaries(program, {2}),
              ElementsAre("load 3, linear 8, store, linear 4, pool max", "load 4, linear 8, store",
                          "load 8, broadcast, add, store"));
}

TEST(Stages, BackEndCanCutAnyEdge) {
  RandomBuilder b;
  const ValueId first = b.dense(b.points(3), 8);
  const Program program = b.finish_with({b.dense(first, 4)});
  const StageRules rules{100, [&](ValueId, ValueId operand) { return operand == first; }};
  EXPECT_THAT(summaries(program, rules),
              ElementsAre("load 3, linear 8, store", "load 8, linear 4, store"));
}

}  // namespace
}  // namespace pointmill::test
