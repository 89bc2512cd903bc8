#include "backend/cpu/pooling.h"

#include <cmath>
#include <limits>

namespace pointmill::cpu {
namespace {

/// Threads share one cloud's channels in pieces that are long enough for the prefetcher.
constexpr std::int64_t shared_channels = 128;

void narrow(const double* totals, Range channels, float* result) {
  for (std::int64_t c = channels.begin; c < channels.end; ++c) {
    result[c] = static_cast<float>(totals[c]);
  }
}

}  // namespace

void Pooling::reserve(std::int64_t tasks) { partials_.reserve(2 * tasks * padded(channels_)); }

double* Pooling::partial(std::int64_t task, bool cloud_starts_in_task) const {
  return partials_.data() + (2 * task + (cloud_starts_in_task ? 1 : 0)) * padded(channels_);
}

void Pooling::add(const Piece& piece, Matrix values, int rows, float* result) const {
  const bool starts_in_task = piece.cloud_points.begin >= piece.task_points.begin;
  double* totals = partial(piece.task, starts_in_task);
  if (piece.points.begin == std::max(piece.cloud_points.begin, piece.task_points.begin)) {
    std::fill_n(totals, channels_,
                reduction_ == Reduction::sum ? 0 : -std::numeric_limits<double>::infinity());
  }
  kernels_->accumulate(reduction_, values, rows, totals);
  if (starts_in_task && piece.points.end == piece.cloud_points.end) {
    narrow(totals, {0, channels_}, result);
  }
}

void Pooling::combine(double* totals, const double* more, Range channels) const {
  for (std::int64_t c = channels.begin; c < channels.end; ++c) {
    if (reduction_ == Reduction::sum) {
      totals[c] += more[c];
    } else {
      totals[c] = std::isnan(more[c]) ? more[c] : std::max(totals[c], more[c]);
    }
  }
}

void Pooling::finish(const Group& group, RowSetId rows, const Tasks& tasks, Matrix results,
                     ThreadPool& pool) const {
  // Other parents are many and never empty, so only those at the start of a task are looked at.
  const bool is_ragged = group.is_ragged(rows);
  const std::int64_t clouds = is_ragged ? group.count(cloud_rows) : tasks.count();
  // Many clouds keep the threads busy as they are.
  const std::int64_t width = clouds < pool.threads() ? shared_channels : channels_;
  const std::int64_t pieces = divide_up<std::int64_t>(channels_, width);
  pool.for_each(clouds * pieces, [&](std::int64_t index, int /*thread*/) {
    const std::int64_t first_channel = index % pieces * width;
    const Range channels{first_channel, std::min<std::int64_t>(first_channel + width, channels_)};
    const std::int64_t own = index / pieces;
    const std::int64_t parent = is_ragged ? own : group.parent_of(rows, tasks.rows_of(own).begin);
    const Range points = group.children(rows, parent);
    float* result = results.row(parent);
    if (points.size() == 0) return std::fill(result + channels.begin, result + channels.end, 0.F);
    const std::int64_t first = tasks.task_of(points.begin);
    const std::int64_t last = tasks.task_of(points.end - 1);
    if (first == last || (!is_ragged && own != last)) return;
    double* totals = partial(first, true);
    for (std::int64_t task = first + 1; task <= last; ++task) {
      combine(totals, partial(task, false), channels);
    }
    narrow(totals, channels, result);
  });
}

}  // namespace pointmill::cpu
