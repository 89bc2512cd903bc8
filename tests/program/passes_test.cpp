#include "program/passes/passes.h"

#include <algorithm>

#include "program/lower.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using testing::Contains;
using testing::ElementsAre;

std::int64_t count_kind(const Program& program, OpKind kind) {
  return std::ranges::count(program.operations, kind, &Operation::kind);
}

void expect_same_results(const Program& before, const Program& after) {
  const OwnedBatch batch = random_batch(before, {9, 0, 1, 4});
  EXPECT_LE(relative_error(run_as_written(after, batch), run_as_written(before, batch)), 2e-6);
}

Program optimized(const Program& program) {
  Program after = optimize(program).program;
  expect_same_results(program, after);
  return after;
}

TEST(Passes, EachKeepsTheResultsOfEveryNetwork) {
  std::vector<Program> programs;
  for (const Network& network : networks()) programs.push_back(network.make());
  for (unsigned seed = 100; seed < 160; ++seed) programs.push_back(random_network(seed));
  for (std::size_t i = 0; i < programs.size(); ++i) {
    SCOPED_TRACE(i);
    for (const Pass& pass : all_passes()) {
      SCOPED_TRACE(pass.name);
      const Rewritten after = pass.run(programs[i]);
      if (after.changed.empty() && after.program.size() == programs[i].size()) continue;
      expect_same_results(programs[i], after.program);
    }
    expect_same_results(programs[i], lower(optimized(programs[i])));
  }
}

TEST(Passes, PooledPartOfTheHeadRunsOnceForEachCloud) {
  const std::vector<PassReport> reports = optimize(network("segmenter")).reports;
  const PassReport& split = *std::ranges::find(reports, "split_linears", &PassReport::name);
  EXPECT_EQ(split.saved.per_point, 1024 * 512);
  EXPECT_EQ(split.saved.per_cloud, -1024 * 512);
  const PassReport& norms = *std::ranges::find(reports, "fold_norms", &PassReport::name);
  EXPECT_THAT(norms.removed, Contains("norm1"));
}

TEST(Passes, SmallTransformIsFoldedAndLargeOneIsNot) {
  std::vector<std::int64_t> sizes;
  const Program after = optimized(network("segmenter"));
  for (const Operation& operation : after.operations) {
    if (operation.kind == OpKind::transform) sizes.push_back(multiply_adds(after, operation));
  }
  EXPECT_THAT(sizes, ElementsAre(9 * 64, 64 * 64));
}

TEST(Passes, BiasAndReluMoveAfterTheMaxButAFallingScaleDoesNot) {
  RandomBuilder b;
  const ValueId x = b.points(3);
  const ValueId rising = b.reduce(Reduction::max, b.mlp(x, {6}));
  const ValueId falling = b.reduce(Reduction::max, b.affine(b.unary(Unary::tanh, x), -1, 0));
  const Program after = optimized(b.finish_with({rising, falling}));
  std::vector<OpKind> pooled;
  for (const Operation& operation : after.operations) {
    if (operation.kind == OpKind::reduce) pooled.push_back(after[operation.operands[0]].kind);
  }
  EXPECT_THAT(pooled, ElementsAre(OpKind::linear, OpKind::affine));
}

TEST(Passes, DecayedBranchBecomesAConstant) {
  RandomBuilder b;
  const ValueId x = b.mlp(b.points(3), {4});
  const ValueId pooled = b.reduce(Reduction::max, b.mlp(x, {32}));
  const ValueId matrix = b.linear(pooled, std::vector<float>(512, 9e-41F), b.numbers(16, -1, 1));
  const Program after = optimized(b.finish_with({b.transform(x, matrix)}));
  EXPECT_EQ(count_kind(after, OpKind::reduce), 0);
  EXPECT_EQ(multiply_adds(after).per_point, 3 * 4 + 4 * 4);
}

TEST(Passes, TinyWeightsThatALaterLayerScalesUpAreKept) {
  RandomBuilder b;
  const ValueId tiny = b.linear(b.points(1), std::vector{1e-32F});
  const ValueId restored = b.linear(b.unary(Unary::abs, tiny), std::vector{1e32F});
  EXPECT_EQ(count_kind(optimized(b.finish_with({restored})), OpKind::linear), 2);
}

TEST(Passes, CentringBeforeALinearIsKept) {
  RandomBuilder b;
  const Program program = b.finish_with({b.dense(b.affine(b.points(3), 1, -300), 4)});
  EXPECT_EQ(count_kind(optimized(program), OpKind::affine), 1);
}

TEST(Passes, ArithmeticWithConstantsFoldsIntoTheLinear) {
  RandomBuilder b;
  ValueId x = b.dense(b.points(3), 4);
  for (const Binary how : {Binary::add, Binary::subtract, Binary::multiply, Binary::divide}) {
    x = b.binary(how, x, b.constant(cloud_rows, b.numbers(4, 1, 2)));
  }
  x = b.binary(Binary::subtract, b.constant(point_rows, std::vector{2.0F}), x);
  EXPECT_EQ(optimized(b.finish_with({x})).size(), 2);
}

TEST(Passes, SmallPowersAndMaximumWithZeroBecomeCheaperOperations) {
  RandomBuilder b;
  const ValueId x = b.points(3);
  const auto scalar = [&](float value) { return b.constant(point_rows, std::vector{value}); };
  std::vector<ValueId> outputs{b.binary(Binary::maximum, x, scalar(0))};
  for (const float exponent : {0.5F, 2.0F, 3.0F}) {
    outputs.push_back(b.binary(Binary::power, outputs[0], scalar(exponent)));
  }
  EXPECT_EQ(count_kind(optimized(b.finish_with(outputs)), OpKind::constant), 0);
}

TEST(Passes, SliceMovesIntoItsLinearAndLinearsMerge) {
  RandomBuilder b;
  const ValueId x = b.slice(b.slice(b.mlp(b.dense(b.points(3), 50), {40}), 5, 20), 2, 4);
  EXPECT_EQ(multiply_adds(optimized(b.finish_with({x}))).per_point, 3 * 4);
}

TEST(Passes, WorkOnABroadcastMovesToTheClouds) {
  RandomBuilder b;
  const ValueId pooled = b.broadcast(b.reduce(Reduction::mean, b.points(3)), point_rows);
  EXPECT_EQ(multiply_adds(optimized(b.finish_with({b.mlp(pooled, {8, 8})}))).per_point, 0);
}

TEST(Passes, EachHasAnOffSwitch) {
  RandomBuilder b;
  const ValueId x = b.points(3);
  b.dense(x, 5);
  const Program program = b.finish_with({b.mlp(x, {4})});
  EXPECT_EQ(count_kind(optimize(program).program, OpKind::linear), 1);
  EXPECT_EQ(count_kind(optimize(program, {"drop_unused"}).program, OpKind::linear), 2);
  EXPECT_EQ(count_kind(optimize(program, {"fold_norms"}).program, OpKind::affine), 1);
  EXPECT_EQ(optimize(program, {"all"}).program.size(), program.size());
  EXPECT_THAT([&] { optimize(program, {"fold"}); }, fails_with("no pass 'fold'; choose from"));
}

}  // namespace
}  // namespace pointmill::test
