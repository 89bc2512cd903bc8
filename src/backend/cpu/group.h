#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/backend.h"
#include "base/arithmetic.h"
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
  /// 32 tiles for the per-cloud layers.
  static constexpr std::int64_t most_clouds = 3072;

  /// Takes the clouds that fit, and at least one.
  Group(const Call& call, std::int64_t first_cloud)
      : ends_(call.offset + first_cloud),
        first_cloud_(first_cloud),
        first_point_(first_cloud == 0 ? 0 : ends_[-1]) {
    const std::int64_t* limit = ends_ + std::min(most_clouds, call.clouds - first_cloud);
    clouds_ = std::upper_bound(ends_ + 1, limit, first_point_ + usual_points) - ends_;
  }

  std::int64_t count(RowSetId rows) const {
    return rows == cloud_rows ? clouds_ : ends_[clouds_ - 1] - first_point_;
  }
  /// Where its rows start in the call's arrays.
  std::int64_t first(RowSetId rows) const {
    return rows == cloud_rows ? first_cloud_ : first_point_;
  }
  Range points_of(int cloud) const {
    return {cloud == 0 ? 0 : ends_[cloud - 1] - first_point_, ends_[cloud] - first_point_};
  }
  int cloud_of(std::int64_t point) const {
    return static_cast<int>(std::upper_bound(ends_, ends_ + clouds_, first_point_ + point) - ends_);
  }

 private:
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
