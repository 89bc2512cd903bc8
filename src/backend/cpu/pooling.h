#pragma once

#include "backend/cpu/buffer.h"
#include "backend/cpu/group.h"
#include "base/thread_pool.h"

namespace pointmill::cpu {

/// One reduction of points to clouds, or of other rows to their parents, in double. A task finishes
/// the clouds that lie within it, and keeps a partial result for each of the two that may cross its
/// ends.
class Pooling {
 public:
  Pooling() = default;
  Pooling(const Operation& reduce, const RowKernels& kernels)
      : kernels_(&kernels), reduction_(reduce.reduction), channels_(reduce.channels) {}

  void reserve(std::int64_t tasks);

  /// Some of one cloud's points. Those of one task come in order.
  struct Piece {
    std::int64_t task;
    Range task_points;
    Range cloud_points;
    Range points;
  };
  /// `values` has a row for each of the piece's points, or one that stands for them all.
  void add(const Piece& piece, Matrix values, int rows, float* result) const;

  /// After all tasks: writes the results of the clouds that are empty or cross tasks.
  void finish(const Group& group, RowSetId rows, const Tasks& tasks, Matrix results,
              ThreadPool& pool) const;

 private:
  double* partial(std::int64_t task, bool cloud_starts_in_task) const;
  void combine(double* totals, const double* more, Range channels) const;

  const RowKernels* kernels_ = nullptr;
  Reduction reduction_ = Reduction::max;
  int channels_ = 0;
  Buffer<double> partials_;
};

}  // namespace pointmill::cpu
