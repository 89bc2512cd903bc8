#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "batch/voxel_groups.h"
#include "scan/voxels/normals.h"
#include "scan/voxels/voxel_parts.h"

namespace pointmill {
namespace {

/// In whole steps of 1/8, so that many share a cell or lie on its faces.
std::vector<double> lattice_points(int count, int steps) {
  std::mt19937 random(1);
  std::vector<double> coordinates(count * 3UL);
  for (double& value : coordinates) value = static_cast<double>(random() % steps) / 8 - 2;
  return coordinates;
}

TEST(VoxelGroups, EqualThoseOfAMapAtAnyRange) {
  for (const double far : {0.0, 1e15}) {
    std::vector<double> coordinates = lattice_points(40'000, 60);
    for (int axis = 0; axis < 3; ++axis) coordinates[axis] += far;
    std::map<GridCell, std::vector<std::uint32_t>> expected;
    for (std::uint32_t point = 0; point < coordinates.size() / 3; ++point) {
      GridCell cell{};
      for (int axis = 0; axis < 3; ++axis) {
        cell[axis] = std::llround(std::floor(coordinates[point * 3 + axis] / 0.5)) + 4;
      }
      expected[cell].push_back(point);
    }
    ThreadPool pool(3);
    const VoxelGroups groups = group_by_voxel<double>(coordinates, 0.5, pool);
    ASSERT_EQ(groups.cells.size(), expected.size());
    for (std::size_t voxel = 0; const auto& [cell, points] : expected) {
      ASSERT_EQ(groups.cells[voxel], cell);
      ASSERT_TRUE(std::ranges::equal(
          std::span(groups.points).subspan(groups.starts[voxel], groups.count(voxel)), points));
      ++voxel;
    }
  }
}

TEST(VoxelParts, HaveEachVoxelInOneCoreWithItsSurroundings) {
  std::vector<GridCell> cells;
  for (int x = 0; x < 100; ++x) {
    for (int y = 0; y < 60; ++y) cells.push_back({x, y, 0});
  }
  constexpr int margin = 3;
  const std::vector<VoxelPart> parts = cut_into_parts(cells, 1000, margin);
  EXPECT_EQ(parts.size(), 12);
  std::vector<int> owners(cells.size());
  for (const VoxelPart& part : parts) {
    EXPECT_LE(part.voxels.size(), 1000);
    std::vector<int> seen(cells.size());
    for (const std::uint32_t voxel : part.voxels) ASSERT_EQ(++seen[voxel], 1);
    for (const std::uint32_t voxel : std::span(part.voxels).first(part.core)) {
      ++owners[voxel];
      for (const int step : {-margin, margin}) {
        const std::int64_t x = std::clamp<std::int64_t>(cells[voxel][0] + step, 0, 99);
        const std::int64_t y = std::clamp<std::int64_t>(cells[voxel][1] + step, 0, 59);
        ASSERT_EQ(seen[x * 60 + y], 1);
      }
    }
  }
  EXPECT_THAT(owners, testing::Each(1));
}

// The order decides which points share a tree, and must not decide their neighbours.
TEST(Normals, DoNotDependOnThePointsOrder) {
  constexpr std::size_t points = 17'000;
  std::mt19937 random(2);
  std::uniform_real_distribution<float> anywhere(-1, 1);
  std::vector<Normal> cloud(points);
  for (Normal& point : cloud) point = {anywhere(random), anywhere(random), anywhere(random) / 30};
  std::vector<std::size_t> order(points);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t point) { return cloud[point]; });
  std::vector<float> shuffled;
  std::vector<float> sorted;
  for (std::size_t at = 0; at < points; ++at) {
    shuffled.insert(shuffled.end(), cloud[at].begin(), cloud[at].end());
    sorted.insert(sorted.end(), cloud[order[at]].begin(), cloud[order[at]].end());
  }
  ThreadPool pool(2);
  const std::vector<Normal> one = estimate_normals(shuffled, true, pool);
  const std::vector<Normal> other = estimate_normals(sorted, true, pool);
  for (std::size_t at = 0; at < points; ++at) {
    for (int axis = 0; axis < 3; ++axis) ASSERT_NEAR(one[order[at]][axis], other[at][axis], 1e-5);
  }
}

}  // namespace
}  // namespace pointmill
