#include "backend/cpu/grid.h"

#include <algorithm>
#include <utility>

namespace pointmill::cpu {
namespace {

namespace keys = voxel_keys;
using NumberedKeys = std::vector<std::pair<keys::Key, std::int32_t>>;

constexpr std::int64_t task_voxels = 1024;

}  // namespace

void Grid::sort_points(const float* cells, const Group& group, const NoteFault& note) {
  const std::int64_t clouds = group.count(cloud_rows);
  NumberedKeys sorted;
  starts_.assign(1, 0);
  depths_.clear();
  for (std::int64_t cloud = 0; cloud < clouds; ++cloud) {
    const Range points = group.children(point_rows, cloud);
    int largest = 0;
    for (std::int64_t point = points.begin; point < points.end; ++point) {
      const float* cell = cells + 3 * point;
      keys::Place place{};
      if (std::all_of(cell, cell + 3, keys::is_cell)) {
        place = {static_cast<int>(cell[0]), static_cast<int>(cell[1]), static_cast<int>(cell[2])};
      } else {
        note(CellFault::out_of_range, cloud, point);
      }
      largest = std::max({largest, place.x, place.y, place.z});
      sorted.emplace_back(keys::in_cloud(cloud, keys::z_code(place)), point);
    }
    starts_.push_back(points.end);
    depths_.push_back(keys::depth_for(largest));
  }
  std::ranges::sort(sorted);
  keys_.clear();
  points_.clear();
  for (const auto& [key, point] : sorted) {
    if (!keys_.empty() && keys_.back() == key)
      note(CellFault::repeated, keys::cloud_of(key), point);
    keys_.push_back(key);
    points_.push_back(point);
  }
  fill_table();
}

void Grid::coarsen(const Grid& finer) {
  keys_.clear();
  starts_.assign(1, 0);
  depths_.clear();
  for (std::size_t cloud = 0; cloud < finer.depths_.size(); ++cloud) {
    for (std::int64_t row = finer.starts_[cloud]; row < finer.starts_[cloud + 1]; ++row) {
      const keys::Key key = keys::parent_of(finer.keys_[row]);
      if (keys_.empty() || keys_.back() != key) keys_.push_back(key);
    }
    starts_.push_back(std::ssize(keys_));
    depths_.push_back(std::max(finer.depths_[cloud] - 1, 0));
  }
  fill_table();
}

void Grid::fill_table() {
  const auto rows = static_cast<int>(keys_.size());
  std::vector<int> firsts;
  for (int row = 0; row < rows; ++row) {
    if (row == 0 || keys::brick_name(keys_[row]) != keys::brick_name(keys_[row - 1])) {
      firsts.push_back(row);
    }
  }
  bricks_.assign(2 * firsts.size() + 1, {});
  table_ = {bricks_.data(), static_cast<unsigned>(bricks_.size())};
  for (const int row : firsts) {
    const keys::Brick brick = keys::brick_at(keys_.data(), row, rows);
    unsigned slot = table_.first_slot(brick.name);
    while (bricks_[slot].name != 0) slot = table_.next_slot(slot);
    bricks_[slot] = brick;
  }
}

void Grid::list_points(Matrix indices) const {
  for (std::int64_t row = 0; row < std::ssize(points_); ++row) *indices.indices(row) = points_[row];
}

void Grid::list_voxels_of_points(Matrix indices) const {
  for (std::int32_t row = 0; const std::int32_t point : points_) *indices.indices(point) = row++;
}

void Grid::list_taps(const Grid& around, keys::Among among, Matrix indices,
                     ThreadPool& pool) const {
  const std::int64_t rows = std::ssize(around.keys_);
  pool.for_each(divide_up(rows, task_voxels), [&](std::int64_t task, int /*thread*/) {
    for (std::int64_t row = task * task_voxels; row < std::min(rows, (task + 1) * task_voxels);
         ++row) {
      keys::find_taps(table_, among, indices.channels, around.keys_[row],
                      [own = indices.indices(row)](int tap, int found) { own[tap] = found; });
    }
  });
}

void Grid::list_along(Curve curve, Matrix indices) const {
  NumberedKeys sorted;
  for (const keys::Key key : keys_) {
    const int cloud = keys::cloud_of(key);
    const keys::Key code =
        keys::curve_code(static_cast<int>(curve), keys::place_of(key), depths_[cloud]);
    sorted.emplace_back(keys::in_cloud(cloud, code), sorted.size());
  }
  if (curve != Curve::z) std::ranges::sort(sorted);
  for (std::int64_t place = 0; place < std::ssize(sorted); ++place) {
    *indices.indices(place) = sorted[place].second;
  }
}

}  // namespace pointmill::cpu
