// What every back end promises about clouds, faults and repeatability.

#include <algorithm>
#include <cmath>
#include <limits>
#include <thread>

#include "engine/build.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"
#include "support/voxel_networks.h"

namespace pointmill::test {
namespace {

using Batches = TargetTest;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <typename Values>
auto rows_of_cloud(Values& values, const Port& port, const OwnedBatch& batch, std::int64_t cloud) {
  const std::int64_t first_point = cloud == 0 ? 0 : batch.offset[cloud - 1];
  const std::int64_t first = port.per_point ? first_point : cloud;
  const std::int64_t count = port.per_point ? batch.offset[cloud] - first_point : 1;
  return std::span(values).subspan(first * port.channels, count * port.channels);
}

bool all_nan(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isnan(value); });
}

TEST_P(Batches, OtherCloudsNeverChangeAByte) {
  for (const char* name : {"segmenter", "attention", "shuffles", "pointwise", "sampled", "edges"}) {
    const Program program = network(name);
    const Engine engine = build_engine(program, options());
    Context context(engine);
    OwnedBatch batch = random_batch(program, {33, 45, 7});
    const Result before = context.run(batch.view());
    for (const float other : {0.25F, not_a_number, std::numeric_limits<float>::infinity()}) {
      for (const int cloud : {0, 2}) {
        std::ranges::fill(rows_of_cloud(batch.inputs[0], engine.inputs()[0], batch, cloud), other);
      }
      const Result after = context.run(batch.view());
      for (std::size_t i = 0; i < after.outputs.size(); ++i) {
        EXPECT_TRUE(same_bytes(rows_of_cloud(before.outputs[i], engine.outputs()[i], batch, 1),
                               rows_of_cloud(after.outputs[i], engine.outputs()[i], batch, 1)))
            << name << " output " << i << " beside " << other;
      }
    }
  }
}

TEST_P(Batches, OneValueThatIsNotFiniteMakesItsWholeCloudNanWithAWarning) {
  for (const char* name :
       {"small", "pointwise", "shuffles", "every_function", "sampled", "edges"}) {
    const Program program = network(name);
    const Engine engine = build_engine(program, options());
    Context context(engine);
    for (std::size_t input = 0; input < program.inputs.size(); ++input) {
      SCOPED_TRACE(std::string(name) + " input " + std::to_string(input));
      OwnedBatch batch = random_batch(program, {20, 300, 9});
      rows_of_cloud(batch.inputs[input], engine.inputs()[input], batch, 1).back() =
          input == 0 ? -std::numeric_limits<float>::infinity() : not_a_number;
      const Result result = context.run(batch.view());
      EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("cloud 1 has NaN or infinity")));
      for (std::size_t i = 0; i < result.outputs.size(); ++i) {
        EXPECT_TRUE(all_nan(rows_of_cloud(result.outputs[i], engine.outputs()[i], batch, 1)));
        EXPECT_FALSE(all_nan(rows_of_cloud(result.outputs[i], engine.outputs()[i], batch, 2)));
      }
      EXPECT_TRUE(context.run(random_batch(program, {20, 300}).view()).warnings.empty());
    }
  }
}

TEST_P(Batches, NanMadeInsideTheNetworkIsNotHiddenByReluOrMax) {
  RandomBuilder b;
  const ValueId root = b.unary(Unary::sqrt, b.points(1));
  const Program program = b.finish_with({b.reduce(Reduction::max, b.unary(Unary::relu, root))});
  OwnedBatch batch{{"points"}, {std::vector<float>(300, 4)}, {200, 300}};
  batch.inputs[0][77] = -1;
  EXPECT_THAT(run(program, batch, options()).outputs[0], ElementsAre(testing::IsNan(), 2));
}

TEST_P(Batches, BadOffsetIsAnErrorThatNamesTheEntry) {
  const Program program = network("small");
  Context context(build_engine(program, options()));
  OwnedBatch batch = random_batch(program, {10, 10, 10});
  const Result good = context.run(batch.view());
  const auto with = [&](const std::vector<std::int64_t>& offset) {
    return [&, offset] { context.run({batch.inputs[0], offset}); };
  };
  EXPECT_THAT(with({20, 10, 30}), fails_with("offset[1] is 10, below the 20"));
  EXPECT_THAT(with({-1, 20, 30}), fails_with("offset[0] is -1, which is negative"));
  EXPECT_THAT(with({10, 20, 29}), fails_with("offset[2] is 29, but the batch has 30 points"));
  EXPECT_THAT(with({10, 1LL << 40, 30}), fails_with("offset[1] is 1099511627776"));
  EXPECT_THAT(with({}), fails_with("offset is empty"));
  EXPECT_TRUE(same_bytes(context.run(batch.view()).outputs[0], good.outputs[0]));
}

TEST_P(Batches, BytesRepeatAtAnyThreadCountAndAfterOtherBatches) {
  const Program program = network("attention");
  const OwnedBatch batch = random_batch(program, {2000, 3, 700});
  const Result first = run(program, batch, options());
  for (const int threads : {1, 3, 7}) {
    EngineOptions chosen = options();
    chosen.threads = threads;
    Context context(build_engine(program, chosen));
    context.run(random_batch(program, {5, 900, 0, 64}, threads).view());
    const Result again = context.run(batch.view());
    EXPECT_TRUE(same_bytes(again.outputs[0], first.outputs[0])) << threads;
    EXPECT_TRUE(same_bytes(again.outputs[1], first.outputs[1])) << threads;
  }
}

TEST_P(Batches, ShufflingACloudShufflesItsRowsAndKeepsItsOwn) {
  for (const char* name : {"small", "segmenter"}) {
    const Program program = network(name);
    const Engine engine = build_engine(program, options());
    OwnedBatch batch = random_batch(program, {9, 150, 4});
    Result expected = Context(engine).run(batch.view());
    const auto shuffle = [&](std::vector<float>& values, const Port& port) {
      const std::span rows = rows_of_cloud(values, port, batch, 1);
      std::minstd_rand random;
      for (std::size_t end = rows.size(); port.per_point && end > 0; end -= port.channels) {
        const std::size_t other = random() % (end / port.channels) * port.channels;
        for (int i = 0; i < port.channels; ++i)
          std::swap(rows[end - port.channels + i], rows[other + i]);
      }
    };
    shuffle(batch.inputs[0], engine.inputs()[0]);
    for (std::size_t i = 0; i < expected.outputs.size(); ++i)
      shuffle(expected.outputs[i], engine.outputs()[i]);
    EXPECT_LE(relative_error(Context(engine).run(batch.view()), expected), 1e-6) << name;
  }
}

TEST_P(Batches, RandomNetworksGiveEachCloudWhatItGetsAlone) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Program program = random_network(seed);
    const Engine engine = build_engine(program, options());
    Context context(engine);
    const OwnedBatch batch = random_batch(program, {70, 1, 0, 97});
    const Result together = context.run(batch.view());
    Result joined{std::vector<std::vector<float>>(together.outputs.size())};
    for (int cloud = 0; cloud < 4; ++cloud) {
      const std::span points = rows_of_cloud(batch.inputs[0], engine.inputs()[0], batch, cloud);
      const std::int64_t end = std::ssize(points) / engine.inputs()[0].channels;
      const Result alone = context.run({points, {&end, 1}});
      for (std::size_t i = 0; i < alone.outputs.size(); ++i)
        std::ranges::copy(alone.outputs[i], std::back_inserter(joined.outputs[i]));
    }
    EXPECT_LE(relative_error(joined, together), tolerance()) << seed;
  }
}

TEST_P(Batches, SixteenThreadsShareAnEngine) {
  for (const Program& program : {network("small"), voxel_network("odd_unet")}) {
    const Engine engine = build_engine(program, options());
    std::vector<OwnedBatch> batches;
    std::vector<Result> results(16);
    batches.reserve(results.size());
    for (int i = 0; i < std::ssize(results); ++i)
      batches.push_back(random_batch(program, {i == 0 ? 500 : 20 + 3 * i, 77}, i));
    {
      std::vector<std::jthread> threads;
      threads.reserve(results.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        threads.emplace_back([&, i] {
          Context context(engine);
          for (int call = 0; call < 5; ++call) results[i] = context.run(batches[i].view());
        });
      }
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Result alone = Context(engine).run(batches[i].view());
      EXPECT_TRUE(std::ranges::equal(results[i].outputs, alone.outputs, same_bytes)) << i;
    }
  }
}

INSTANTIATE_FOR_TARGETS(Batches);

}  // namespace
}  // namespace pointmill::test
