// Networks on voxels, on every back end. tests/python/test_voxels.py compares with Pointcept.

#include <cmath>

#include "api/places.h"
#include "engine/build.h"
#include "precision/samples.h"
#include "program/passes/passes.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/targets.h"
#include "support/voxel_networks.h"

namespace pointmill::test {
namespace {

class OnVoxels : public TargetTest {};

TEST_P(OnVoxels, EveryNetwork) {
  for (const Network& network : voxel_networks()) {
    SCOPED_TRACE(network.name);
    const Program program = network.make();
    const OwnedBatch batch = random_batch(program, {31, 0, 1, 65, 330, 0});
    const Result actual = run(program, batch, options());
    EXPECT_TRUE(actual.warnings.empty());
    EXPECT_LE(relative_error(actual, run_as_written(program, batch)), tolerance());
  }
}

TEST_P(OnVoxels, AttentionFollowsScoresFarAboveItsFirstOnes) {
  for (const int heads : {1, 2}) {
    const Program program = sharp_attention(heads);
    const OwnedBatch batch = random_batch(program, {700, 256});
    EXPECT_LE(relative_error(run(program, batch, options()), run_as_written(program, batch)),
              tolerance());
  }
}

TEST_P(OnVoxels, ManyCloudsStayApart) {
  const Program program = voxel_network("odd_unet");
  std::vector<std::int64_t> sizes(300);
  for (std::size_t cloud = 0; cloud < sizes.size(); ++cloud)
    sizes[cloud] = static_cast<int>(cloud % 4);
  const OwnedBatch batch = random_batch(program, sizes);
  EXPECT_LE(relative_error(run(program, batch, options()), run_as_written(program, batch)),
            tolerance());
}

// It fills the hash tables of the first levels as far as they go.
TEST_P(OnVoxels, EachVoxelAloneInItsBrick) {
  const Program program = voxel_network("odd_unet");
  OwnedBatch batch = random_batch(program, {1, 400});
  // 0, 1, 2, 3 become 7, 8, 23, 24, so neighbours meet across the bricks' faces.
  for (float& place : batch.inputs[1]) place = 8 * place + (std::fmod(place, 2.F) == 0 ? 7 : 0);
  EXPECT_LE(relative_error(run(program, batch, options()), run_as_written(program, batch)),
            tolerance());
}

TEST_P(OnVoxels, AContextServesScenesWhoseLevelsGrowAndShrink) {
  const Program program = voxel_network("odd_unet");
  const Engine engine = build_engine(program, options());
  Context context(engine);
  // Spread out, fewer points make more of the larger voxels.
  for (const auto& [points, spread] : {std::pair{900, 1.F}, {300, 1}, {800, 4}, {1200, 1}}) {
    OwnedBatch batch = random_batch(program, {points});
    for (float& cell : batch.inputs[1]) cell *= spread;
    EXPECT_TRUE(same_bytes(context.run(batch.view()).outputs[0],
                           Context(engine).run(batch.view()).outputs[0]))
        << points << " points";
  }
}

TEST_P(OnVoxels, BadBatchesAreNamedAndLeaveNoTrace) {
  const Program program = voxel_network("odd_unet");
  Context context(build_engine(program, options()));
  const OwnedBatch good = random_batch(program, {40, 50});
  const Result before = context.run(good.view());
  const auto expect_failure = [&](const char* message, const auto& spoil) {
    OwnedBatch bad = good;
    spoil(bad);
    EXPECT_THAT([&] { context.run(bad.view()); }, fails_with(message));
    EXPECT_TRUE(same_bytes(context.run(good.view()).outputs[0], before.outputs[0]));
  };
  expect_failure("row 45 of 'grid_coord' is not three whole",
                 [](OwnedBatch& bad) { bad.inputs[1][136] = 65536; });
  expect_failure("row 41 of 'grid_coord' repeats", [](OwnedBatch& bad) {
    std::fill(bad.inputs[1].begin() + 120, bad.inputs[1].end(), 3);
  });
  expect_failure("offset[0] is 95", [](OwnedBatch& bad) { bad.offset[0] = 95; });
  expect_failure("at most 65535 clouds", [](OwnedBatch& bad) { bad.offset.resize(65536, 90); });
}

TEST_P(OnVoxels, EightBitConvolutionsAreExact) {
  if (options().precision != Precision::fp32) GTEST_SKIP() << "one target for each device will do";
  for (const Precision precision : {Precision::int8, Precision::fp8}) {
    if (std::ranges::count(precisions_of(options().device), precision) == 0) continue;
    const Program program = exact_convolutions(precision);
    const OwnedBatch batch = random_batch(program, {70, 200});
    const auto result = [&](const EngineOptions& chosen) {
      return Context(compile_engine({program}, chosen)).run(batch.view()).outputs[0];
    };
    const std::vector<float> expected = result({{DeviceKind::reference}});
    EXPECT_GT(std::ranges::max(expected), 4);
    EXPECT_EQ(result(options()), expected);
  }
}

TEST_P(OnVoxels, Fp16OverflowFallsBackForItsCloudAlone) {
  if (options().precision != Precision::fp16) GTEST_SKIP() << "only FP16 overflows";
  const Program program = voxel_network("odd_unet");
  OwnedBatch batch = random_batch(program, {40, 50});
  batch.inputs[0].back() = 1e6;
  EXPECT_THAT([&] { run(program, batch, options()); }, fails_with("in cloud 1"));
  const Result result = run(program, batch, {options().device});
  EXPECT_EQ(result.notes.size(), 1);
  EXPECT_LE(relative_error(result, run_as_written(program, batch)), tolerance());
}

INSTANTIATE_FOR_TARGETS(OnVoxels);

class VoxelCalls : public PlacedTest {};

TEST_P(VoxelCalls, OneThatDoesNotWaitGivesTheSameBytes) {
  const Program program = voxel_network("wide_levels");
  const Engine engine = build_engine(program, options());
  Context context(engine);
  context.reserve(5000, 3);
  for (const unsigned seed : {1, 2}) {
    OwnedBatch batch = random_batch(program, {4000, 0, 1000}, seed);
    // No two share a larger voxel, which takes the most room.
    for (float& cell : batch.inputs[1]) cell *= static_cast<float>(seed);
    const TensorView output = allocate(place(), {5000, 4}, NumberType::float32);
    context.enqueue({placed({.data = batch.inputs[0].data(), .shape = {5000, 3}}),
                     placed({.data = batch.offset.data(), .type = NumberType::int64, .shape = {3}}),
                     {{cells_input, placed({.data = batch.inputs[1].data(), .shape = {5000, 3}})}}},
                    {&output, 1});
    EXPECT_TRUE(context.check().empty());
    EXPECT_TRUE(same_bytes(values_of<float>(output), Context(engine).run(batch.view()).outputs[0]));
  }
}

INSTANTIATE_FOR_PLACES(VoxelCalls);

TEST(VoxelWorkloads, AreCroppedOrRepeatedAndStayValid) {
  const Program program = voxel_network("odd_unet");
  const OwnedBatch batch = random_batch(program, {100});
  Samples samples = Samples::for_inputs_of(program);
  for (const int input : {0, 1}) samples.inputs[input].values = batch.inputs[input];
  samples.offset = batch.offset;
  samples.truth.resize(100);
  for (const std::int64_t points : {30, 1050}) {
    const Samples workload = workload_from(samples, points, 2);
    EXPECT_EQ(workload.offset, (std::vector{points, 2 * points}));
    const OwnedBatch own{
        batch.names, {workload.inputs[0].values, workload.inputs[1].values}, workload.offset};
    EXPECT_NO_THROW(run(program, own, {{DeviceKind::cpu}}));
  }
}

}  // namespace
}  // namespace pointmill::test
