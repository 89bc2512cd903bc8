#include "backend/cpu/tile.h"

#include <algorithm>
#include <array>
#include <limits>

#include "program/evaluate.h"
#include "program/simulate.h"

namespace pointmill::cpu {
namespace {

/// A source with a stride of 0 repeats its row.
void copy_rows(const float* source, std::int64_t source_stride, float* target,
               std::int64_t target_stride, std::int64_t rows, int channels) {
  for (std::int64_t row = 0; row < rows; ++row) {
    std::copy_n(source + row * source_stride, channels, target + row * target_stride);
  }
}

/// The rows of a tile that have one parent row.
struct Segment {
  int parent;
  int first_row;
  int rows;
};

class Tile {
 public:
  Tile(const StageRun& run, std::int64_t task, Range rows, float* scratch, ThreadPool* pool)
      : run_(run),
        task_(task),
        first_(rows.begin),
        rows_(static_cast<int>(rows.size())),
        scratch_(scratch),
        pool_(pool) {
    if (run.schedule.rows != cloud_rows) find_segments();
  }

  void run(const Step& step) const {
    compute(step, run_.program[step.operation]);
    for (const int output : step.outputs) {
      float* target = run_.call.outputs[output];
      if (target == nullptr) continue;
      const Matrix y = matrix(step.result);
      copy_rows(y.data, y.stride, target + rows_in_call().begin * y.channels, y.channels, rows_,
                y.channels);
    }
  }

 private:
  void find_segments() {
    for (int row = 0; row < rows_; ++segment_count_) {
      const auto parent = static_cast<int>(run_.group.parent_of(run_.schedule.rows, first_ + row));
      const std::int64_t left = children(parent).end - (first_ + row);
      const int rows = static_cast<int>(std::min<std::int64_t>(left, rows_ - row));
      segments_[segment_count_] = {parent, row, rows};
      std::fill_n(&parent_of_row_[row], rows, parent);
      std::fill_n(&segment_of_row_[row], rows, segment_count_);
      row += rows;
    }
  }

  Range children(int parent) const { return run_.group.children(run_.schedule.rows, parent); }

  std::span<const Segment> segments() const { return std::span(segments_).first(segment_count_); }

  Range rows_in_call() const {
    const std::int64_t first = run_.group.first(run_.schedule.rows) + first_;
    return {first, first + rows_};
  }

  Matrix whole(ValueId value) const { return run_.workspace.matrix(run_.program, value); }

  /// This tile's rows of a value, or all rows of a value on the parent rows.
  Matrix matrix(ValueId value) const {
    const Matrix all = whole(value);
    const std::int64_t place = run_.schedule.places[value];
    if (place != Schedule::in_memory) return {scratch_ + place, all.stride, all.channels};
    return run_.program[value].rows == run_.schedule.rows ? all.from_row(first_) : all;
  }

  void compute(const Step& step, const Operation& operation) const {
    const RowKernels& kernels = *run_.set.rows;
    const Matrix x = step.reads.empty() ? Matrix{} : matrix(step.reads[0]);
    const Matrix y = matrix(step.result);
    switch (operation.kind) {
      case OpKind::input:
        return load_input(run_.program, run_.call, step.operation, rows_in_call(), y);
      case OpKind::constant:
        return copy_rows(step.bias.data(), 0, y.data, y.stride, rows_, y.channels);
      case OpKind::count: return count(y);
      case OpKind::linear: return linear(step, start_product(step, x, y));
      case OpKind::transform: return transform(start_product(step, x, y), matrix(step.reads[1]));
      case OpKind::affine: return kernels.affine(x, step.scale.data(), step.bias.data(), y, rows_);
      case OpKind::unary:
        return kernels.unary(operation.unary, operation.alpha, operation.beta, x, y, rows_);
      case OpKind::binary:
        return kernels.binary(operation.binary, x, matrix(step.reads[1]), y, rows_);
      case OpKind::select: return select(step, y);
      case OpKind::channel_reduce: return kernels.channel_reduce(operation.reduction, x, y, rows_);
      case OpKind::reduce: return reduce(step, x, y);
      case OpKind::broadcast: return broadcast(x, y);
      case OpKind::rounded: return round(rounder_of(operation), x, y);
      case OpKind::gather: return gather(whole(step.reads[0]), whole(step.reads[1]), y);
      case OpKind::interpolate: return interpolate(step.reads, y);
      case OpKind::window: return window(whole(step.reads[0]), matrix(step.reads[1]), y);
      case OpKind::window_max: return window_max(whole(step.reads[0]), matrix(step.reads[1]), y);
      case OpKind::voxels:
      case OpKind::adjacent:
      case OpKind::curve:
      case OpKind::attention:
      case OpKind::farthest:
      case OpKind::first_rows:
      case OpKind::ball:
      case OpKind::nearest:
      case OpKind::softmax:
      case OpKind::log_softmax:
      case OpKind::normalize: return;  // make_schedule makes no steps of these.
    }
  }

  Product start_product(const Step& step, Matrix x, Matrix y) const {
    if (step.pools) {
      std::fill(y.data, y.row(segment_count_), -std::numeric_limits<float>::infinity());
    }
    return {.x = x,
            .rows = rows_,
            .bias = step.bias.data(),
            .cloud_bias = step.cloud_bias == no_value ? Matrix{} : matrix(step.cloud_bias),
            .cloud_of_row = parent_of_row_.data(),
            .relu = step.relu,
            .pool_of_row = step.pools ? segment_of_row_.data() : nullptr,
            .y = y};
  }

  void linear(const Step& step, Product product) const {
    float* scratch = scratch_ + run_.schedule.operand_place;
    const Operation& layer = run_.program[step.operation];
    const auto is_past_limit = [&](Matrix x, std::int64_t row) {
      return row >= 0 && std::any_of(x.row(row), x.row(row) + x.channels, [&](double value) {
               return overflows(layer, {&value, 1});
             });
    };
    if (step.convolution.empty()) {
      if (step.weights.multiply(product, scratch, pool_)) return;
      return note_overflows(step.operation, [&](int row) { return is_past_limit(product.x, row); });
    }
    product.x = whole(step.reads[0]);
    const Matrix taps = matrix(step.reads[1]);
    if (step.convolution.multiply(product, taps, scratch, pool_)) return;
    note_overflows(step.operation, [&](int row) {
      return std::any_of(taps.indices(row), taps.indices(row) + taps.channels,
                         [&](std::int32_t source) { return is_past_limit(product.x, source); });
    });
  }

  void note_overflows(ValueId layer, const std::function<bool(int row)>& has_overflowed) const {
    std::int64_t noted = -1;
    for (int row = 0; row < rows_; ++row) {
      const std::int64_t cloud = run_.group.cloud_of(run_.schedule.rows, first_ + row);
      if (cloud == noted || !has_overflowed(row)) continue;
      run_.note_overflow(layer, run_.group.first(cloud_rows) + cloud);
      noted = cloud;
    }
  }

  void transform(const Product& whole, Matrix matrices) const {
    for (const Segment& segment : segments()) {
      Product part = whole;
      part.x = whole.x.from_row(segment.first_row);
      part.rows = segment.rows;
      part.cloud_of_row += segment.first_row;
      if (whole.pool_of_row != nullptr) {
        part.pool_of_row += segment.first_row;
      } else {
        part.y = whole.y.from_row(segment.first_row);
      }
      multiply_by_matrix(part, matrices.row(segment.parent), run_.set);
    }
  }

  void round(const Rounder& rounder, Matrix x, Matrix y) const {
    for (int row = 0; row < rows_; ++row)
      rounder({x.row(row), x.row(row) + x.channels}, y.row(row));
  }

  void count(Matrix y) const {
    for (int row = 0; row < rows_; ++row) {
      *y.row(row) = static_cast<float>(run_.group.children(point_rows, first_ + row).size());
    }
  }

  void select(const Step& step, Matrix y) const {
    for (const ChannelRun& piece : step.runs) {
      const Matrix x = matrix(piece.source);
      copy_rows(x.data + piece.source_channel, x.stride, y.data + piece.channel, y.stride, rows_,
                piece.count);
    }
  }

  void broadcast(Matrix x, Matrix y) const {
    for (const Segment& segment : segments()) {
      copy_rows(x.row(segment.parent), 0, y.row(segment.first_row), y.stride, segment.rows,
                y.channels);
    }
  }

  void gather(Matrix x, Matrix indices, Matrix y) const {
    for (const Segment& segment : segments()) {
      const std::int32_t* own = indices.indices(segment.parent) +
                                (first_ + segment.first_row - children(segment.parent).begin);
      for (int row = 0; row < segment.rows; ++row) {
        float* target = y.row(segment.first_row + row);
        own[row] < 0 ? std::fill_n(target, y.stride, 0.F)
                     : std::copy_n(x.row(own[row]), y.stride, target);
      }
    }
  }

  void window(Matrix x, Matrix taps, Matrix y) const {
    for (int row = 0; row < rows_; ++row) {
      float* target = y.row(row);
      for (const std::int32_t source : std::span(taps.indices(row), taps.channels)) {
        target = source < 0 ? std::fill_n(target, x.channels, 0.F)
                            : std::copy_n(x.row(source), x.channels, target);
      }
    }
  }

  void window_max(Matrix x, Matrix taps, Matrix y) const {
    for (int row = 0; row < rows_; ++row) {
      const Matrix own = y.from_row(row);
      std::fill_n(own.data, y.stride, 0.F);
      for (int found = 0; const std::int32_t source : std::span(taps.indices(row), taps.channels)) {
        if (source < 0) continue;
        const Matrix next = x.from_row(source);
        run_.set.rows->binary(Binary::maximum, found++ == 0 ? next : own, next, own, 1);
      }
    }
  }

  void interpolate(const std::vector<ValueId>& operands, Matrix y) const {
    const Matrix x = whole(operands[0]);
    const Matrix indices = matrix(operands[1]);
    const Matrix positions = whole(operands[2]);
    const Matrix queries = matrix(operands[3]);
    const std::int64_t count = run_.group.count(run_.program[operands[0]].rows);
    for (int row = 0; row < rows_; ++row) {
      run_.set.rows->blend(blend_at(queries.row(row), indices.indices(row), positions.data,
                                    positions.stride, positions.channels, count),
                           x.data, x.stride, x.stride, y.row(row));
    }
  }

  void reduce(const Step& step, Matrix x, Matrix y) const {
    for (const Segment& segment : segments()) {
      const std::int64_t first = first_ + segment.first_row;
      const Pooling::Piece piece{task_,
                                 run_.tasks.rows_of(task_),
                                 children(segment.parent),
                                 {first, first + segment.rows}};
      const int row = step.pools ? segment_of_row_[segment.first_row] : segment.first_row;
      run_.workspace.poolings[step.result].add(
          piece, x.from_row(row), step.pools ? 1 : segment.rows, y.row(segment.parent));
    }
  }

  const StageRun& run_;
  std::int64_t task_;
  std::int64_t first_;
  int rows_;
  float* scratch_;
  ThreadPool* pool_;
  int segment_count_ = 0;
  std::array<Segment, usual_tile_rows> segments_{};
  std::array<int, usual_tile_rows> parent_of_row_{};
  std::array<int, usual_tile_rows> segment_of_row_{};
};

}  // namespace

void run_task(const StageRun& run, std::int64_t task, float* scratch, ThreadPool* pool) {
  const Range rows = run.tasks.rows_of(task);
  for (std::int64_t first = rows.begin; first < rows.end; first += run.schedule.tile_rows) {
    const Tile tile(run, task, {first, std::min(first + run.schedule.tile_rows, rows.end)}, scratch,
                    pool);
    for (const Step& step : run.schedule.steps) tile.run(step);
  }
}

void load_input(const Program& program, const Call& call, ValueId input, Range rows, Matrix y) {
  const float* values =
      call.inputs[std::ranges::find(program.inputs, input) - program.inputs.begin()];
  copy_rows(values + rows.begin * y.channels, y.channels, y.data, y.stride, rows.size(),
            y.channels);
}

}  // namespace pointmill::cpu
