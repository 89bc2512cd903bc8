#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "backend/backend.h"
#include "base/arithmetic.h"
#include "batch/voxel_keys.h"
#include "program/program.h"

namespace pointmill::cpu {

/// Rows from `begin` up to `end`.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

/// The clouds of a call that go through all stages together, so that the workspace in use does not
/// grow with the batch. Its points and clouds are numbered from 0.
class Group {
 public:
  /// Enough for a thousand tasks, so that waiting at the end of a stage costs little.
  static constexpr std::int64_t usual_points = 1 << 17;
  /// 32 tiles for the per-cloud layers, or fewer if each cloud brings many rows of its own.
  static std::int64_t most_clouds(const Program& program) {
    std::int64_t most = 3072;
    for (RowSetId rows = point_rows + 1; rows < std::ssize(program.row_sets); ++rows) {
      most = std::min(most, divide_up<std::int64_t>(1 << 20, program.count_rows(rows, 0, 1) + 1));
    }
    return most;
  }

  /// Takes the clouds that fit, and at least one.
  Group(const Program& program, const Call& call, std::int64_t first_cloud)
      : program_(program),
        ends_(call.offset + first_cloud),
        first_cloud_(first_cloud),
        first_point_(first_cloud == 0 ? 0 : ends_[-1]) {
    const std::int64_t* limit = ends_ + std::min(most_clouds(program), call.clouds - first_cloud);
    clouds_ = std::upper_bound(ends_ + 1, limit, first_point_ + usual_points) - ends_;
  }

  /// Until this, a level of voxels counts as many rows as there are points.
  void set_starts(RowSetId voxels, const std::int64_t* starts) {
    voxel_starts_[std::bit_width(static_cast<unsigned>(program_.row_sets[voxels].voxel))] = starts;
  }

  std::int64_t count(RowSetId rows) const { return start(rows, clouds_); }
  /// Where its rows start in the call's arrays.
  std::int64_t first(RowSetId rows) const {
    return program_.count_rows(rows, first_point_, first_cloud_);
  }
  bool is_ragged(RowSetId rows) const { return program_.is_ragged(rows); }
  /// The first row of one of its clouds.
  std::int64_t start(RowSetId rows, std::int64_t cloud) const {
    if (const std::int64_t* starts = starts_of(rows)) return starts[cloud];
    return program_.count_rows(rows, cloud == 0 ? 0 : ends_[cloud - 1] - first_point_, cloud);
  }
  /// The rows that have that parent row.
  Range children(RowSetId rows, std::int64_t parent) const {
    if (program_.is_ragged(rows)) return {start(rows, parent), start(rows, parent + 1)};
    return {parent * program_.row_sets[rows].size, (parent + 1) * program_.row_sets[rows].size};
  }
  std::int64_t parent_of(RowSetId rows, std::int64_t row) const {
    if (const std::int64_t* starts = starts_of(rows)) {
      return std::upper_bound(starts + 1, starts + clouds_, row) - (starts + 1);
    }
    if (!program_.is_ragged(rows)) return row / program_.row_sets[rows].size;
    return std::upper_bound(ends_, ends_ + clouds_, first_point_ + row) - ends_;
  }
  std::int64_t cloud_of(RowSetId rows, std::int64_t row) const {
    return rows == cloud_rows ? row : cloud_of(program_.parent(rows), parent_of(rows, row));
  }

 private:
  const std::int64_t* starts_of(RowSetId rows) const {
    return voxel_starts_[std::bit_width(static_cast<unsigned>(program_.row_sets[rows].voxel))];
  }

  const Program& program_;
  std::array<const std::int64_t*, voxel_keys::most_depth + 2> voxel_starts_{};
  const std::int64_t* ends_;
  std::int64_t first_cloud_;
  std::int64_t first_point_;
  std::int64_t clouds_;
};

/// A stage's rows, cut into runs of whole tiles for the threads to take. The cuts depend on the row
/// count alone, and so does the order of every sum.
class Tasks {
 public:
  /// Bounds the partial results, and still leaves each of many cores several tasks.
  static constexpr std::int64_t most = 1024;

  Tasks(std::int64_t rows, std::int64_t tile_rows)
      : rows_(rows),
        size_(std::max<std::int64_t>(1, divide_up(rows, most * tile_rows)) * tile_rows) {}

  std::int64_t count() const { return divide_up(rows_, size_); }
  Range rows_of(std::int64_t task) const {
    return {task * size_, std::min(rows_, (task + 1) * size_)};
  }
  std::int64_t task_of(std::int64_t row) const { return row / size_; }

 private:
  std::int64_t rows_;
  std::int64_t size_;
};

}  // namespace pointmill::cpu
