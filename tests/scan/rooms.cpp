#include "scan/rooms.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "backend/cuda/runtime/gpu.h"

namespace pointmill::test {
namespace {

template <typename T>
void transfer(Device device, T* to, std::span<const T> from, void* stream) {
  if (device.kind == DeviceKind::cuda) {
    cuda::copy(to, from.data(), from.size_bytes(), stream);
    cuda::synchronize(stream);
  } else {
    std::ranges::copy(from, to);
  }
}

}  // namespace

Points room(int count) {
  std::mt19937 random(5);
  const auto below = [&](unsigned bound) { return static_cast<double>(random() % bound); };
  Points points(count);
  for (Point& point : points) {
    const double x = std::floor(std::pow(below(1000) / 1000, 4) * 4500);
    point = {x / 1024, below(2300) / 1024, below(3000) / 1024, below(256), below(256), below(256)};
  }
  return points;
}

PointTable table_of(const Points& points) {
  PointTable table{.name = "room", .size = std::ssize(points)};
  for (const char* name : {"x", "y", "z", "red", "green", "blue"}) {
    const char* data = reinterpret_cast<const char*>(points.data()) + 8 * table.fields.size();
    table.fields.push_back({name, Scalar::float64, data, sizeof(Point)});
  }
  return table;
}

RecipeData small_recipe() {
  RecipeData recipe = load_recipe("s3dis");
  recipe.tiling.chunk = 32;
  return recipe;
}

std::vector<float> pooling_scores(const BatchView& batch, int classes) {
  const std::size_t channels = batch.points.size() / batch.offset.back();
  std::vector<float> scores;
  for (std::int64_t first = 0; const std::int64_t last : batch.offset) {
    const auto cloud = batch.points.subspan(first * channels, (last - first) * channels);
    std::vector<float> highest(channels);
    for (std::size_t index = 0; index < cloud.size(); ++index) {
      highest[index % channels] = std::max(highest[index % channels], cloud[index]);
    }
    for (std::size_t row = 0; row < cloud.size(); row += channels) {
      const float mixed = std::inner_product(highest.begin(), highest.end(), &cloud[row], 9.0F);
      const double winner = std::fmod(std::trunc(mixed * 20), classes);
      for (int index = 0; index < classes; ++index) scores.push_back(winner == index ? 1 : 0);
    }
    first = last;
  }
  return scores;
}

Labels label_table(Device device, const PointTable& table, const HostNetwork& network,
                   const RecipeData& recipe, const LabelOptions& options) {
  const auto enqueue = [&](const BatchView& batch, std::span<float> scores, void* stream) {
    std::vector<float> features(batch.points.size());
    std::vector<std::int64_t> offset(batch.offset.size());
    transfer(device, features.data(), batch.points, stream);
    transfer(device, offset.data(), batch.offset, stream);
    const std::vector<float> computed = network.run({features, offset});
    ASSERT_EQ(computed.size(), scores.size());
    transfer<float>(device, scores.data(), computed, stream);
  };
  const auto run = [&](const BatchView& batch, std::span<float> scores) {
    enqueue(batch, scores, nullptr);
  };
  ThreadPool pool(network.threads);
  return label_tiles(TiledScan(table, recipe, pool),
                     {.enqueue = enqueue,
                      .check = [](void* /*stream*/) {},
                      .device = device,
                      .ignores_duplicates = network.ignores_duplicates,
                      .batch_rows = network.batch_rows,
                      .threads = network.threads,
                      .in_bands = network.in_bands,
                      .on_disk = network.on_disk,
                      .run = run},
                     options);
}

Labels label_points(Device device, const Points& points, const HostNetwork& network,
                    const RecipeData& recipe, const LabelOptions& options) {
  return label_table(device, table_of(points), network, recipe, options);
}

void expect_equal(const Labels& actual, const Labels& expected) {
  EXPECT_EQ(copy_of(actual.prediction), copy_of(expected.prediction));
  EXPECT_EQ(copy_of(actual.confidence), copy_of(expected.confidence));
}

}  // namespace pointmill::test
