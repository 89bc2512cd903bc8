#include "engine/build.h"
#include "pointmill/bench.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const EngineOptions on_cpu{{DeviceKind::cpu}};

TEST(Options, NamesRoundTripAndOthersAreRefused) {
  for (const char* name : {"auto", "cpu", "cuda:0", "cuda:12", "reference"}) {
    EXPECT_EQ(to_string(parse_device(name)), name);
  }
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    EXPECT_THAT([&] { parse_device(name); }, fails_with("choose auto, cpu"));
  }
  EXPECT_EQ(parse_precision("bf16"), Precision::bf16);
  EXPECT_THAT([] { parse_precision("fp64"); }, fails_with("choose auto, fp32"));
}

TEST(Context, RefusesInputsThatDoNotFitTheModel) {
  const Program program = network("shuffles");
  Context context(build_engine(program, on_cpu));
  const OwnedBatch batch = random_batch(program, {4, 2});
  const auto with = [&](auto change) {
    BatchView view = batch.view();
    change(view);
    return [&, view] { context.run(view); };
  };
  EXPECT_THAT(with([](BatchView& view) { view.points = view.points.first(41); }),
              fails_with("model's 7 channels"));
  EXPECT_THAT(with([](BatchView& view) { view.inputs.clear(); }),
              fails_with("also needs input 'category', with 5 values for each cloud"));
  EXPECT_THAT(with([](BatchView& view) { view.inputs[0].name = "class"; }),
              fails_with("no input 'class'; besides the points it takes 'category'"));
  EXPECT_THAT(with([](BatchView& view) { view.inputs[0].values = view.points; }),
              fails_with("it needs [2, 5]"));
  EXPECT_THAT([&] { context.reserve(3'000'000'000, 1); }, fails_with("split it"));
}

TEST(Context, EnqueueFillsTheCallersArraysAndCheckReportsOnce) {
  const Program program = network("small");
  Context context(build_engine(program, on_cpu));
  OwnedBatch batch = random_batch(program, {40, 2});
  batch.inputs[0].back() = std::numeric_limits<float>::quiet_NaN();
  const Result expected = context.run(batch.view());
  std::vector<float> pooled(expected.outputs[1].size());
  const std::vector<std::span<float>> outputs{{}, pooled};
  context.enqueue(batch.view(), outputs);
  EXPECT_TRUE(same_bytes(pooled, expected.outputs[1]));
  EXPECT_THAT(context.check(), ElementsAre(HasSubstr("cloud 1")));
  EXPECT_TRUE(context.check().empty());
  const std::vector<std::span<float>> misplaced{pooled};
  EXPECT_THAT([&] { context.enqueue(batch.view(), misplaced); }, fails_with("it needs [42, 4]"));
}

TEST(Measure, TimesSeveralCalls) {
  const Program program = network("small");
  const Timing timing =
      measure(build_engine(program, on_cpu), random_batch(program, {100}).view(), 0.01);
  EXPECT_GE(timing.device.calls, 3);
  EXPECT_GT(timing.device.median_microseconds, 0);
  EXPECT_GE(timing.device.p99_microseconds, timing.device.median_microseconds);
}

TEST(Measure, ProfileHasATimeAndAShareForEachStage) {
  const Program program = network("small");
  const Profile found =
      profile(build_engine(program, on_cpu), random_batch(program, {100}).view(), 0.01);
  ASSERT_EQ(found.stages.size(), inspect_program(program, on_cpu).stages.size());
  const StageTiming& first = found.stages[0];
  EXPECT_GT(first.microseconds, 0);
  EXPECT_NEAR(first.share_of_ceiling * found.ceiling * first.microseconds * 1e-6,
              100 * (3 * 8 + 8 * 12), 1e-3);
}

}  // namespace
}  // namespace pointmill::test
