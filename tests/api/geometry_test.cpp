// The searches of each device, against comparing every pair.

#include "pointmill/geometry.h"

#include <cmath>
#include <numeric>

#include "api/places.h"
#include "backend/reference/search.h"
#include "engine/build.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using Indices = std::vector<std::int64_t>;

struct Scene {
  int channels;
  Indices offset;
  std::vector<float> values;

  Scene(int own_channels, Indices sizes, unsigned seed, float (*shape)(float))
      : channels(own_channels), offset(std::move(sizes)) {
    std::partial_sum(offset.begin(), offset.end(), offset.begin());
    values = RandomBuilder(seed).numbers(offset.back() * channels, -1, 1);
    std::ranges::transform(values, values.begin(), shape);
  }

  std::int64_t first(std::size_t cloud) const { return cloud == 0 ? 0 : offset[cloud - 1]; }
  std::vector<double> cloud(std::size_t number) const {
    return {values.begin() + first(number) * channels, values.begin() + offset[number] * channels};
  }
};

// Plain; on a grid, with ties and duplicates; far away; tiny; beyond FP16; and with gaps.
const std::vector<float (*)(float)> scene_shapes{[](float x) { return x; },
                                                 [](float x) { return std::round(x * 2) / 4; },
                                                 [](float x) { return x + 1e4F; },
                                                 [](float x) { return x * 1e-9F; },
                                                 [](float x) { return x > 0.99F ? x * 1e6F : x; },
                                                 [](float x) { return x > 0.99F ? NAN : x; }};

class Geometry : public PlacedTest {
 protected:
  static Clouds clouds_of(const Scene& scene) {
    return {placed(view_of(scene.values, {scene.offset.back(), scene.channels})), scene.offset};
  }

  static void expect_as_pairs(const TensorView& found, OpKind kind, int count, float squared_radius,
                              const Scene& among, const Scene& queries) {
    const Operation search{.kind = kind, .channels = count, .alpha = squared_radius};
    Indices expected;
    for (std::size_t cloud = 0; cloud < among.offset.size(); ++cloud) {
      for (const double row :
           reference::search(search, among.cloud(cloud), queries.cloud(cloud), among.channels)) {
        expected.push_back(row < 0 ? -1 : among.first(cloud) + static_cast<std::int64_t>(row));
      }
    }
    const Indices ours = values_of<std::int64_t>(found);
    ASSERT_EQ(ours.size(), expected.size());
    EXPECT_EQ(std::ranges::mismatch(ours, expected).in1 - ours.begin(), std::ssize(ours))
        << count << " among " << among.channels << " channels, such as " << among.values[0];
  }
};

TEST_P(Geometry, FarthestPoints) {
  for (const auto shape : scene_shapes) {
    for (const int channels : {2, 3}) {
      const Scene scene(channels, {1, 0, 33, 4096, 4097, 20000}, 1, shape);
      expect_as_pairs(farthest_points(clouds_of(scene), 70), OpKind::farthest, 70, 0, scene, scene);
    }
  }
}

// Late picks lie far apart for their distances, and a GPU makes several of those at a time.
TEST_P(Geometry, FarthestPointsUntilNoneIsLeft) {
  for (const auto shape : scene_shapes) {
    const Scene scene(3, {600, 1000, 4096}, 1, shape);
    expect_as_pairs(farthest_points(clouds_of(scene), 1024), OpKind::farthest, 1024, 0, scene,
                    scene);
  }
}

TEST_P(Geometry, NeighboursAmongPositions) {
  for (const auto shape : scene_shapes) {
    const Scene scene(3, {1, 0, 33, 700, 5, 40000}, 1, shape);
    const Scene queries(3, {9, 2, 40, 70, 0, 11}, 2, shape);
    for (const int count : {3, 20, 70}) {
      const Clouds among = clouds_of(scene);
      const Clouds asked = clouds_of(queries);
      // On the grid, many points lie on the boundary.
      expect_as_pairs(ball_query(among, asked, 0.25, count), OpKind::ball, count, 0.0625, scene,
                      queries);
      expect_as_pairs(ball_query(among, asked, 0.25, count, true), OpKind::nearest, count, 0.0625,
                      scene, queries);
      expect_as_pairs(nearest_neighbours(among, asked, count), OpKind::nearest, count, INFINITY,
                      scene, queries);
    }
  }
}

TEST_P(Geometry, NeighboursAmongFeatures) {
  for (const auto shape : scene_shapes) {
    for (const auto& [channels, count] : {std::pair(5, 40), {64, 20}, {130, 1}}) {
      const Scene scene(channels, {1, 0, 19, 65, 5, channels == 5 ? 70000 : 900}, 1, shape);
      const Scene queries(channels, {9, 2, 40, 140, 0, 11}, 2, shape);
      expect_as_pairs(nearest_neighbours(clouds_of(scene), clouds_of(queries), count),
                      OpKind::nearest, count, INFINITY, scene, queries);
    }
  }
}

// A GPU gives each run of queries four blocks, two or one, by how many there are.
TEST_P(Geometry, NeighboursAmongFeaturesForFewAndManyQueries) {
  const Scene scene(5, {70, 30}, 1, scene_shapes[0]);
  for (const std::int64_t many : {1001, 11'003, 20'005}) {
    const Scene queries(5, {many, 21}, 2, scene_shapes[0]);
    expect_as_pairs(nearest_neighbours(clouds_of(scene), clouds_of(queries), 20), OpKind::nearest,
                    20, INFINITY, scene, queries);
  }
}

TEST_P(Geometry, InterpolationWeighsBySquaredDistance) {
  const std::vector<float> positions{0, 1, 3, 9, 0, 2};
  const std::vector<float> values{10, 20, 30, 99, 1, 4};
  const std::vector<float> queries{2, 1, 3};
  const TensorView found =
      interpolate(placed(view_of(values, {6, 1})), {placed(view_of(positions, {6, 1})), {4, 4, 6}},
                  {placed(view_of(queries, {3, 1})), {1, 2, 3}});
  const std::vector<float> expected{(10 / 4.F + 20 + 30) / 2.25F, 0, (1 / 9.F + 4) / (1 / 9.F + 1)};
  EXPECT_LT(relative_error(values_of<float>(found), expected), 1e-6);
}

TEST_P(Geometry, StackedCloudsCountFromTheirOwnStart) {
  const std::vector<float> line{0, 1, 5, 7, 2, 3};
  const Clouds clouds{placed(view_of(line, {2, 3, 1}))};
  EXPECT_THAT(values_of<std::int64_t>(farthest_points(clouds, 4)),
              testing::ElementsAre(0, 2, 1, 0, 0, 1, 2, 0));
  EXPECT_THAT([&] { nearest_neighbours(clouds, clouds, 257); }, fails_with("1 to 256"));
  EXPECT_THAT([&] { ball_query(clouds, clouds, -1, 2); }, fails_with("radius"));
}

TEST_P(Geometry, ABadOffsetIsReportedAndTheNextCallIsRight) {
  for (const char* name : {"sampled", "edges"}) {
    const Program program = network(name);
    Context context(build_engine(program, options()));
    for (const Indices& sizes : {Indices{90}, Indices{40, 50}}) {
      OwnedBatch batch = random_batch(program, sizes);
      --batch.offset.back();
      EXPECT_THAT([&] { context.run(batch.view()); }, fails_with("offset"));
      ++batch.offset.back();
      EXPECT_LE(relative_error(context.run(batch.view()), run_as_written(program, batch)),
                tolerance());
    }
  }
}

TEST_P(Geometry, AnEngineFileKeepsItsSearches) {
  const ScratchFolder folder;
  for (const char* name : {"sampled", "edges"}) {
    const Program program = network(name);
    const OwnedBatch batch = random_batch(program, {50, 3});
    const Engine engine = build_engine(program, options());
    engine.save(folder / name);
    EXPECT_EQ(Context(Engine::load(folder / name, {options().device})).run(batch.view()).outputs,
              Context(engine).run(batch.view()).outputs);
  }
}

INSTANTIATE_FOR_PLACES(Geometry);

}  // namespace
}  // namespace pointmill::test
