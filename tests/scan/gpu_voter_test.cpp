// A GPU must show the network the very bytes that the host does, and count the same votes.

#include <bit>
#include <limits>

#include "api/scan_access.h"
#include "engine/build.h"
#include "scan/rooms.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

constexpr Device host{DeviceKind::cpu};

/// All that a network was shown, and the labels that came of it.
struct Record {
  std::vector<std::vector<std::int64_t>> offsets;
  std::vector<std::uint32_t> feature_bits;
  Labels labels;
};

struct Case {
  RecipeData recipe;
  bool ignores_duplicates;
  std::int64_t batch_rows;
  std::uint64_t seed = 0x900000005;

  Record record(Device device, const Points& points) const {
    Record record;
    const auto recording = [&](const BatchView& batch) {
      record.offsets.emplace_back(batch.offset.begin(), batch.offset.end());
      for (const float value : batch.points) {
        record.feature_bits.push_back(std::bit_cast<std::uint32_t>(value));
      }
      return pooling_scores(batch, static_cast<int>(recipe.classes.size()));
    };
    record.labels =
        label_points(device, points, {recording, ignores_duplicates, batch_rows}, recipe, {seed});
    return record;
  }
};

RecipeData tiled(const Tiling& tiling, int votes) {
  RecipeData recipe = small_recipe();
  recipe.tiling = tiling;
  recipe.votes = votes;
  return recipe;
}

template <typename Function>
std::string error_of(const Function& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

class GpuVoter : public TargetTest {
 protected:
  static void expect_like_host(const Points& points, const Case& one) {
    const Record expected = one.record(host, points);
    const Record actual = one.record(options().device, points);
    EXPECT_EQ(actual.offsets, expected.offsets);
    EXPECT_EQ(actual.feature_bits, expected.feature_bits);
    expect_equal(actual.labels, expected.labels);
  }
};

INSTANTIATE_TEST_SUITE_P(On, GpuVoter, testing::Values(Target{"cuda", {{DeviceKind::cuda}}}),
                         testing::PrintToStringParamName());

TEST_P(GpuVoter, DrawsTheHostsRowsForEveryKindOfTiling) {
  Points points = room(3000);
  points[17][2] = std::numeric_limits<double>::infinity();  // So that indices are not rows.
  for (const Tiling& tiling : {Tiling{1, 0.5, 0.0015, 32},
                               Tiling{1, 1, 0, 1},
                               {2, 1, 0.25, 700},
                               Tiling{0.7, 0.3, 0.01, 101},
                               Tiling{10, 10, 0, 3000}}) {
    for (const bool merge : {false, true}) {
      SCOPED_TRACE(testing::Message() << "chunk " << tiling.chunk << ", merge " << merge);
      expect_like_host(points, {tiled(tiling, 2), merge, 20'000});
    }
  }
}

TEST_P(GpuVoter, DrawsTheHostsRowsWhenFewPointsFillALargeChunk) {
  for (const bool merge : {false, true}) {
    expect_like_host(room(3), {tiled({10, 10, 0, 131'072}, 1), merge, 1 << 20});
    expect_like_host(room(7), {tiled({10, 10, 0, 64}, 100), merge, 1 << 20});
  }
}

TEST_P(GpuVoter, OrdersEqualKeysByIndexInAWindowLargerThanABatch) {
  // Nearly two copies of each point, so that some keys of first and of second copies collide.
  constexpr int chunk = 131'072;
  const Points points = room(chunk + 1);
  Case one{tiled({10, 10, 0, chunk}, 1), true, 150'000};
  one.recipe.features.resize(3);
  one.recipe.classes.resize(2);
  const auto has_tie = [&] {
    const unsigned stream = draw::stream(one.seed, 0, 0, 0);
    std::vector<unsigned> keys(2 * chunk);
    for (unsigned slot = 0; slot < 2 * chunk; ++slot) {
      keys[slot] = draw::slot_key(stream, slot / 2, slot % 2);
    }
    std::ranges::sort(keys);
    return std::ranges::adjacent_find(keys) != keys.end();
  };
  ASSERT_TRUE(has_tie());
  expect_like_host(points, one);
}

TEST_P(GpuVoter, MakesTheHostsFeaturesOfEveryKindAsTheRingWraps) {
  Points points = room(4000);
  for (Point& point : points) point = {point[1] / 3, point[0] * 7 + 5e6, point[2], point[3], 0, 9};
  using enum Feature::Kind;
  RecipeData recipe = tiled({0.9, 0.4, 0.03, 50}, 3);
  recipe.features = {{centred, 1}, {field, 0, "red"}, {position, 0},     {scaled, 1},
                     {centred, 0}, {centred, 1},      {colour, 0, "red"}};
  recipe.classes.resize(40);
  expect_like_host(points, {recipe, true, 30'000});
}

TEST_P(GpuVoter, NamesTheHostsPointWhenScoresAreNotFinite) {
  const auto spoiling = [](const BatchView& batch) {
    std::vector<float> scores = pooling_scores(batch, 13);
    scores[scores.size() / 2] = -std::numeric_limits<float>::infinity();
    scores.back() = std::numeric_limits<float>::quiet_NaN();
    return scores;
  };
  const auto error_on = [&](Device device) {
    return error_of([&] { label_points(device, room(900), {spoiling}, small_recipe(), {}); });
  };
  EXPECT_THAT(error_on(host), testing::HasSubstr("not finite"));
  EXPECT_EQ(error_on(options().device), error_on(host));
}

/// The public call, with an engine on the GPU.
class GpuLabels : public TargetTest {
 protected:
  static Engine engine_with(Reduction reduction) {
    RandomBuilder builder;
    const ValueId local = builder.mlp(builder.points(9), {32});
    const ValueId relative =
        builder.binary(Binary::subtract, local, builder.reduce(reduction, local));
    // Magnified, so that the chunk decides the class and not the last layer's bias.
    const ValueId scores = builder.dense(builder.affine(relative, 30, 0), 13);
    return build_engine(builder.finish_with({scores}), options());
  }

  static Labels label(const Engine& engine, const Points& points, const RecipeData& recipe) {
    return label_scan(engine, detail::ScanAccess::wrap<Recipe>(recipe),
                      detail::ScanAccess::wrap<Scan>(table_of(points)), {.seed = 3});
  }
};

INSTANTIATE_TEST_SUITE_P(On, GpuLabels, testing::ValuesIn(targets(DeviceKind::cuda)),
                         testing::PrintToStringParamName());

TEST_P(GpuLabels, EqualThoseOfTheHostFeedingTheSameEngineAndRepeat) {
  const Points points = room(6000);
  const RecipeData recipe = tiled({1, 0.5, 0.0015, 512}, 3);
  for (const Reduction reduction : {Reduction::max, Reduction::mean}) {
    const Engine engine = engine_with(reduction);
    Context context(engine);
    const auto run = [&](const BatchView& batch) { return context.run(batch).outputs.front(); };
    const Labels expected =
        label_points(host, points, {run, reduction == Reduction::max, 1 << 20}, recipe, {3});
    ASSERT_LT(std::ranges::min(expected.confidence), 1);  // So the draws matter.
    expect_equal(label(engine, points, recipe), expected);
    expect_equal(label(engine, points, recipe), expected);
  }
}

TEST_P(GpuLabels, FeaturesTooLargeForTheEngineAreAnError) {
  const Engine engine = engine_with(Reduction::max);
  RecipeData recipe = small_recipe();
  recipe.features.back() = {Feature::Kind::field, 0, "blue"};
  recipe.features[5] = recipe.features[4];
  Points points = room(300);
  points[200][5] = 1e300;
  EXPECT_THAT([&] { label(engine, points, recipe); }, fails_with("scores are not finite"));
  if (engine.precision() != Precision::fp16) return;
  points[200][5] = 1e6;
  EXPECT_THAT([&] { label(engine, points, recipe); }, fails_with("too large for fp16"));
}

}  // namespace
}  // namespace pointmill::test
