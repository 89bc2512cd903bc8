// Every back end against the reference, which runs the program as it was written.

#include <algorithm>
#include <cmath>

#include "engine/build.h"
#include "support/batches.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

class Results : public TargetTest {
 protected:
  static void expect_right(const Program& program, const std::vector<std::int64_t>& sizes,
                           const EngineOptions& chosen = options()) {
    const OwnedBatch batch = random_batch(program, sizes);
    const Result expected = run_as_written(program, batch);
    const Result actual = run(program, batch, chosen);
    EXPECT_TRUE(actual.warnings.empty());
    for (std::size_t i = 0; i < expected.outputs.size(); ++i) {
      EXPECT_LE(relative_error(actual.outputs[i], expected.outputs[i]), tolerance())
          << "output " << i;
    }
  }
};

TEST_P(Results, EveryNetwork) {
  for (const Network& network : networks()) {
    SCOPED_TRACE(network.name);
    expect_right(network.make(), {31, 0, 1, 33, 64, 200, 0});
  }
}

TEST_P(Results, EveryNetworkWithoutPasses) {
  EngineOptions plain = options();
  plain.skipped_passes = {"all"};
  for (const char* name : {"segmenter", "shuffles", "negative_maxima"}) {
    SCOPED_TRACE(name);
    expect_right(network(name), {0, 70, 3}, plain);
  }
}

TEST_P(Results, RandomNetworks) {
  // --gtest_random_seed=N tries others.
  const unsigned first = GTEST_FLAG_GET(random_seed) * 12;
  for (unsigned seed = first; seed < first + 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_right(random_network(seed), {5, 0, 130, 64, 1});
  }
}

TEST_P(Results, EachAwkwardSizeAloneAndTogether) {
  const std::vector<std::int64_t> sizes{0, 1, 31, 33, 4095, 4097};
  for (const char* name : {"small", "negative_maxima"}) {
    for (const std::int64_t size : sizes) {
      SCOPED_TRACE(size);
      expect_right(network(name), {size});
    }
    expect_right(network(name), sizes);
  }
}

TEST_P(Results, NoClouds) { expect_right(network("small"), {}); }

TEST_P(Results, MillionPointCloud) { expect_right(network("small"), {1'000'000}); }

TEST_P(Results, TenThousandTinyClouds) {
  std::vector<std::int64_t> sizes(10'000);
  for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = static_cast<std::int64_t>(i * 7 % 6);
  expect_right(network("small"), sizes);
  expect_right(network("negative_maxima"), sizes);
}

TEST_P(Results, NegativeMaximaStayNegativeAndEmptyCloudsPoolToZero) {
  const Program program = network("negative_maxima");
  const Result result = run(program, random_batch(program, {33, 0}), options());
  const std::span<const float> pooled = result.outputs[0];
  EXPECT_LT(std::ranges::max(pooled.first(70)), -10);
  EXPECT_EQ(std::ranges::count(pooled.last(70), 0.0F), 70);
}

TEST_P(Results, SmallCaseWorkedByHand) {
  RandomBuilder b;
  const ValueId x = b.points(2);
  const ValueId y = b.unary(
      Unary::relu, b.linear(x, std::vector<float>{1, 2, -1, 0}, std::vector<float>{0.5F, 1}));
  const ValueId matrix = b.concat({b.reduce(Reduction::max, y), b.reduce(Reduction::mean, x)});
  const OwnedBatch batch{{"points"}, {{1, 2, -3, 0, 4, -1}}, {2, 3}};
  const Result result = run(b.finish_with({matrix, b.transform(x, matrix)}), batch, options());
  EXPECT_EQ(result.outputs[0], (std::vector<float>{5.5F, 4, -1, 1, 2.5F, 0, 4, -1}));
  EXPECT_EQ(result.outputs[1], (std::vector<float>{3.5F, 6, -16.5F, -12, 6, 1}));
}

// A batch too large for the reference: each copy of a few clouds must give their results.
TEST_P(Results, LargeBatchEqualsItsCloudsAlone) {
  if (options().device.kind == DeviceKind::reference) GTEST_SKIP() << "it runs clouds alone";
  const int copies = options().device.kind == DeviceKind::cuda ? 300 : 4;
  for (const char* name : {"segmenter", "attention", "wide"}) {
    const Program program = network(name);
    const OwnedBatch few = random_batch(program, {257, 0, 70});
    Result expected = run_as_written(program, few);
    OwnedBatch many{few.names, {{}}, {}};
    for (int copy = 0; copy < copies; ++copy) {
      many.inputs[0].insert(many.inputs[0].end(), few.inputs[0].begin(), few.inputs[0].end());
      for (const std::int64_t end : few.offset) many.offset.push_back(copy * few.offset[2] + end);
    }
    const Result actual = run(program, many, options());
    for (std::size_t i = 0; i < expected.outputs.size(); ++i) {
      const std::size_t size = expected.outputs[i].size();
      double worst = 0;
      for (int copy = 0; copy < copies; ++copy) {
        const auto part = std::span(actual.outputs[i]).subspan(copy * size, size);
        worst = std::max(worst, relative_error(part, expected.outputs[i]));
      }
      EXPECT_LE(worst, tolerance()) << name << " output " << i;
    }
  }
}

INSTANTIATE_FOR_TARGETS(Results);

}  // namespace
}  // namespace pointmill::test
