// What a batch computes from values on its points.

#include <algorithm>
#include <numeric>

#include "api/batch/device_offsets.h"
#include "base/fail.h"
#include "batch/voxels.h"
#include "engine/number_types.h"
#include "engine/tensors.h"

namespace pointmill {
namespace {

void check_per_point(const TensorView& values, std::int64_t points) {
  check_tensor(values, "the values");
  if (values.shape.empty() || values.shape[0] != points) {
    fail("the values have the shape {}, but the batch has {} points; give a row for each",
         shape_text(values.shape), points);
  }
}

/// Rows that are packed within themselves need no copy, whatever lies between them.
TensorView with_packed_rows(const TensorView& values, NumberType type, const TensorQueue& queue) {
  const bool whole_steps = strides_of(values)[0] % size_of(type) == 0;
  if (values.type == type && whole_steps && is_packed(row_at(values, 0))) return values;
  return queue.packed(values, type, values.device);
}

}  // namespace

TensorView Batch::padded(const TensorView& values, double fill,
                         const TensorOptions& options) const {
  check_per_point(values, points());
  const std::int64_t longest = device_offsets_->longest;
  Extents shape = with_rows(values.shape, longest);
  shape.insert(shape.begin(), segments());
  const TensorQueue queue(options);
  TensorView result = queue.result(values, shape, values.type);
  Integers rows(segments() * longest, -1);
  for (std::int64_t segment = 0, first = 0; segment < segments(); first = offset_[segment++]) {
    const auto own = rows.begin() + segment * longest;
    std::iota(own, own + (offset_[segment] - first), first);
  }
  queue.take_rows(
      values, rows,
      {result.data, values.type, with_rows(values.shape, std::ssize(rows)), {}, values.device},
      fill);
  return result;
}

TensorView Batch::reduce(const TensorView& values, Reduction reduction,
                         const TensorOptions& options) const {
  check_per_point(values, points());
  using enum NumberType;
  const bool whole = is_integer(values.type) || values.type == boolean;
  const NumberType type = whole ? int64 : (values.type == float64 ? float64 : float32);
  const TensorQueue queue(options);
  TensorView result = queue.result(values, with_rows(values.shape, segments()), type);
  if (count_of(result.shape) == 0) return result;

  const void* offset = offset_.data();
  if (is_gpu(values.device)) {
    const std::lock_guard lock(device_offsets_->mutex);
    TensorView& resident = device_offsets_->by_gpu[values.device.index];
    if (resident.data == nullptr) {
      const TensorOptions lasting{options.stream};
      const TensorView room = TensorQueue(lasting).result(values, {segments()}, int64);
      queue.copy(view_of(offset_), room);
      resident = room;
    }
    offset = resident.data;
  }
  const TensorView rows = with_packed_rows(values, type, queue);
  SegmentJob job{.levels = {static_cast<char*>(rows.data)},
                 .row_bytes = strides_of(rows)[0],
                 .rows = points(),
                 .channels = count_of(std::span(values.shape).subspan(1)),
                 .offset = static_cast<const long long*>(offset),
                 .segments = segments(),
                 .results = static_cast<char*>(result.data),
                 .type = info_of(type).stored,
                 .combining = reduction == Reduction::max   ? Combining::max
                              : reduction == Reduction::min ? Combining::min
                                                            : Combining::sum,
                 .mean = reduction == Reduction::mean};
  // A level pays once a segment holds a few of its blocks.
  std::vector<TensorView> levels;
  while (device_offsets_->longest >= 4 * block_span(job.top_level + 1)) {
    ++job.top_level;
    levels.push_back(
        queue.scratch(values.device, {points() / block_span(job.top_level), job.channels}, type));
    job.levels[job.top_level] = static_cast<char*>(levels.back().data);
  }
  queue.device(values.device)->reduce(job, options.stream);
  return result;
}

GridSample Batch::grid_sample(double size, const std::string& coordinates,
                              std::optional<std::uint64_t> seed,
                              const TensorOptions& options) const {
  const TensorView& places = field(coordinates);
  if (places.shape != Extents{points(), 3}) {
    fail("'{}' has the shape {}; grid sampling needs [{}, 3]", coordinates,
         shape_text(places.shape), points());
  }
  const Voxels voxels =
      find_voxels(values_of<double>(places, options.stream), sample_offset_, size, seed);
  const std::int64_t count = std::ssize(voxels.index);
  Batch kept = from_offset(voxels.offset);
  kept.join_samples(segment_ends_);
  kept.names_ = names_;
  kept.per_sample_ = per_sample_;
  const TensorQueue queue(options);
  for (const auto& [name, values] : per_point_) {
    const TensorView chosen = queue.result(values, with_rows(values.shape, count), values.type);
    queue.take_rows(values, voxels.index, chosen);
    kept.per_point_.push_back({name, chosen});
  }
  const auto deliver = [&](const Integers& numbers, const Extents& shape) {
    TensorView result = queue.result(places, shape, NumberType::int64);
    queue.copy(view_of(numbers, shape), result);
    return result;
  };
  return {std::move(kept), deliver(voxels.index, {count}), deliver(voxels.inverse, {points()}),
          deliver(voxels.cells, {count, 3}), deliver(voxels.counts, {count})};
}

}  // namespace pointmill
