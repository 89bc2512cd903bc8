#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "backend/cpu/cpu.h"
#include "backend/cpu/group.h"
#include "backend/cpu/harness.h"
#include "backend/cpu/instruction_set.h"
#include "backend/reference/reference.h"

namespace pointmill::cpu::test {
namespace {

using Sizes = std::vector<std::int64_t>;
using CpuStages = OnEachInstructionSet;

/// Every epilogue, after both kinds of product, and the same operations unfused.
Program network(int width) {
  Builder b;
  const ValueId points = b.input("points", point_rows, 3);
  const ValueId extra = b.input("extra", cloud_rows, 3 * width);
  const ValueId turned = b.affine(b.transform(points, extra), Values(width, 1), noise(width, 1));
  const ValueId local = b.unary(Unary::relu, random_linear(b, turned, width));
  const ValueId negative = b.affine(random_linear(b, local, width), 1, -20);
  const ValueId peak = b.reduce(Reduction::max, random_linear(b, local, width));
  const ValueId global =
      random_linear(b, b.concat({peak, b.reduce(Reduction::mean, local)}), width);
  const ValueId head =
      b.unary(Unary::relu, b.binary(Binary::add, random_linear(b, local, width), global));
  const ValueId gated = b.binary(Binary::add, b.transform(points, extra), global);
  b.output("scores", b.log_softmax(random_linear(b, b.concat({head, global, points}), 13)));
  b.output("global", global);
  b.output("negative", b.reduce(Reduction::max, negative));
  b.output("gated", b.reduce(Reduction::max, b.unary(Unary::relu, gated)));
  return b.finish();
}

void expect_right_at_any_thread_count(int width, const Sizes& sizes) {
  const Program program = network(width);
  const std::vector<Values> inputs{noise(3 * std::reduce(sizes.begin(), sizes.end()), 5),
                                   noise(std::ssize(sizes) * 3 * width, 6)};
  const auto on = [&](int threads) {
    return run(*compile(plan(program), threads), program, sizes, inputs);
  };
  const Values alone = on(1);
  EXPECT_LT(relative_error(alone, run(*reference::compile(program), program, sizes, inputs)), 1e-6);
  // With many threads a few tiles are shared by columns, and with few by rows.
  for (const int threads : {2, 16}) {
    EXPECT_EQ(std::memcmp(on(threads).data(), alone.data(), alone.size() * sizeof(float)), 0);
  }
}

TEST_P(CpuStages, WidthsAroundVectorsAndPanels) {
  for (const int width : {1, 4, 7, 16, 17, 33, 48, 65, 200}) {
    SCOPED_TRACE(width);
    expect_right_at_any_thread_count(width, {0, 1, 2, 93, 0, 96, 97, 5, 0});
  }
}

TEST_P(CpuStages, BatchesThatSpanSeveralGroups) {
  Sizes sizes(Group::most_clouds({}) + 100);
  for (std::size_t cloud = 0; cloud < sizes.size(); ++cloud) sizes[cloud] = std::int64_t(cloud % 4);
  sizes.insert(sizes.end(), {Group::usual_points + 1, 0, 7});
  expect_right_at_any_thread_count(2, sizes);
}

TEST_P(CpuStages, RowsTooWideForTheUsualTile) {
  Builder b;
  const ValueId wide = random_linear(b, b.input("points", point_rows, 2), 20000);
  b.output("peak", b.reduce(Reduction::max, b.unary(Unary::abs, wide)));
  const Program program = b.finish();
  const std::vector<Values> inputs{noise(60, 1)};
  EXPECT_LT(relative_error(run(*compile(plan(program), 2), program, {25, 5}, inputs),
                           run(*reference::compile(program), program, {25, 5}, inputs)),
            1e-6);
}

TEST_P(CpuStages, NanInAnyRowSurvivesReluAndMaxAndStaysInItsCloud) {
  Builder b;
  const ValueId root = b.unary(Unary::sqrt, b.input("points", point_rows, 1));
  b.output("fused", b.reduce(Reduction::max, b.unary(Unary::relu, random_linear(b, root, 1))));
  b.output("plain", b.reduce(Reduction::max, root));
  const Program program = b.finish();
  const auto executable = compile(plan(program), 1);
  constexpr int size = 200;
  const Values clean = run(*executable, program, {3, size, 2}, {Values(size + 5, 4)});
  for (int row = 0; row < size; ++row) {
    Values points(size + 5, 4);
    points[3 + row] = -1;
    const Values result = run(*executable, program, {3, size, 2}, {points});
    for (int i = 0; i < 6; ++i) {
      ASSERT_TRUE(i % 3 == 1 ? std::isnan(result[i]) : result[i] == clean[i]) << row << ' ' << i;
    }
  }
}

Program relu_then_linear(int inputs, const Values& weights) {
  Builder b;
  const ValueId x = b.unary(Unary::relu, b.input("points", point_rows, inputs));
  b.output("y", b.linear(x, weights));
  return b.finish();
}

TEST_P(CpuStages, SkippingZerosChangesNoByte) {
  constexpr std::int64_t inputs = 131;
  constexpr std::int64_t outputs = 277;
  const Program program = relu_then_linear(inputs, noise(inputs * outputs, 1));
  const auto executable = compile(plan(program), 1);
  // The second cloud shares the tile, and decides whether it counts as sparse.
  const auto beside = [&](float neighbour) {
    Values points = noise(9 * inputs, 2);
    points.resize(90 * inputs, neighbour);
    return run(*executable, program, {9, 81}, {points});
  };
  EXPECT_EQ(std::memcmp(beside(-1).data(), beside(1).data(), 9 * outputs * sizeof(float)), 0);
}

TEST_P(CpuStages, ZeroTimesAnInfiniteWeightIsNan) {
  Values weights(std::size_t{128} * 128, 1);
  weights[5] = std::numeric_limits<float>::infinity();
  const Program program = relu_then_linear(128, weights);
  const Values y = run(*compile(plan(program), 1), program, {1}, {Values(128, -1)});
  EXPECT_TRUE(std::isnan(y[0]));
  EXPECT_EQ(y[1], 0);
}

TEST_P(CpuStages, LeavesTheCallersSubnormalsAlone) {
  const Program program = network(4);
  run(*compile(plan(program), 1), program, {1}, {noise(3, 1), noise(12, 2)});
  const volatile float tiny = std::numeric_limits<float>::denorm_min();
  EXPECT_GT(tiny * 2, 0);
}

INSTANTIATE_TEST_SUITE_P(, CpuStages, testing::ValuesIn(available_instruction_sets()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace pointmill::cpu::test
