// What takes too long, or too much memory, for every run: it needs POINTMILL_LOAD and 10 GB.

#include <array>
#include <cstdlib>

#include "base/memory_limit.h"
#include "base/system_memory.h"
#include "engine/build.h"
#include "support/batches.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

class UnderLoad : public TargetTest {
 protected:
  void SetUp() override {
    if (std::getenv("POINTMILL_LOAD") == nullptr) GTEST_SKIP() << "it needs POINTMILL_LOAD=1";
    TargetTest::SetUp();
  }
};

TEST_P(UnderLoad, AMillionCallsKeepNoMemory) {
  const Program program = network("small");
  Context context(build_engine(program, options()));
  const std::array batches{random_batch(program, {9, 3}), random_batch(program, {1, 0, 30})};
  const auto call = [&](int times) {
    for (int i = 0; i < times; ++i) context.run(batches[i % 2].view());
    return resident_bytes();
  };
  const std::int64_t before = call(10'000);
  // One byte for each call would show.
  EXPECT_LT(call(1'000'000) - before, 1'000'000);
}

TEST_P(UnderLoad, ABatchMayHaveMoreValuesThanAnIntCounts) {
  constexpr int channels = 64;
  constexpr std::int64_t first = 34'000'000;
  RandomBuilder b;
  const ValueId x = b.mlp(b.points(channels), {32});
  const Program program =
      b.finish_with({b.dense(b.concat({x, b.reduce(Reduction::max, x)}), channels)});
  const OwnedBatch last = random_batch(program, {100});
  const std::array<std::int64_t, 2> offset{first, first + 100};
  const std::size_t values = offset[1] * channels;
  ASSERT_GT(first * channels, std::int64_t{1} << 31);
  // Zeros that are only read take no memory.
  const auto zeros = MemoryLimit().allocate(values * sizeof(float));
  const std::span points(reinterpret_cast<float*>(zeros->data()), values);
  std::ranges::copy(last.inputs[0], points.last(last.inputs[0].size()).begin());

  const Result result = Context(build_engine(program, options())).run({points, offset});
  const std::span scores(result.outputs[0]);
  const OwnedBatch zero{last.names, {std::vector<float>(channels)}, {1}};
  EXPECT_LE(relative_error(scores.subspan((first - 1) * channels, channels),
                           run_as_written(program, zero).outputs[0]),
            tolerance());
  EXPECT_LE(
      relative_error(scores.subspan(first * channels), run_as_written(program, last).outputs[0]),
      tolerance());
}

std::vector<Target> default_precisions() {
  std::vector<Target> chosen = targets();
  std::erase_if(chosen, [](const Target& target) {
    return target.name != "cpu_fp32" && target.name != "cuda_fp16";
  });
  return chosen;
}

INSTANTIATE_TEST_SUITE_P(On, UnderLoad, testing::ValuesIn(default_precisions()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace pointmill::test
