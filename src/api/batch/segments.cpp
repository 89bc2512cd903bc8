// How a batch's points are divided.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "api/batch/device_offsets.h"
#include "base/fail.h"
#include "batch/draw.h"
#include "batch/offset.h"
#include "engine/call.h"

namespace pointmill {

Batch Batch::from_offset(Integers offset) {
  const std::int64_t points = offset.empty() ? 0 : std::ranges::max(offset);
  check_offset(offset, std::max<std::int64_t>(points, 0));
  check_batch_size(points, std::ssize(offset));
  Batch batch;
  batch.segment_ends_.resize(offset.size());
  std::iota(batch.segment_ends_.begin(), batch.segment_ends_.end(), 1);
  batch.sample_offset_ = offset;
  batch.set_offset(std::move(offset));
  return batch;
}

void Batch::set_offset(Integers offset) {
  offset_ = std::move(offset);
  device_offsets_ = std::make_shared<DeviceOffsets>();
  device_offsets_->longest = offset_.empty() ? 0 : std::ranges::max(counts());
}

Batch Batch::from_indptr(const Integers& indptr) {
  if (indptr.empty() || indptr.front() != 0) {
    fail("indptr must start with 0; each cloud's end without that 0 is an offset");
  }
  return from_offset({indptr.begin() + 1, indptr.end()});
}

Batch Batch::from_counts(const Integers& counts) {
  Integers offset;
  offset.reserve(counts.size());
  for (std::int64_t points = 0; const std::int64_t count : counts) {
    if (count < 0 || count > max_points) {
      fail("counts[{}] is {}; a cloud has 0 to {} points", offset.size(), count, max_points);
    }
    offset.push_back(points += count);
  }
  return from_offset(std::move(offset));
}

Batch Batch::from_indices(const Integers& indices, std::optional<std::int64_t> clouds) {
  if (const auto fall = std::ranges::is_sorted_until(indices); fall != indices.end()) {
    fail("batch[{}] is {}, below the {} before it; sort the points by their cloud",
         fall - indices.begin(), *fall, fall[-1]);
  }
  const std::int64_t limit = std::min(clouds.value_or(max_clouds), max_clouds);
  if (!indices.empty() && (indices.front() < 0 || indices.back() >= limit)) {
    fail("batch runs from {} to {}; it holds each point's cloud, from 0 and below {}",
         indices.front(), indices.back(), limit);
  }
  const std::int64_t count = clouds.value_or(indices.empty() ? 0 : indices.back() + 1);
  check_batch_size(std::ssize(indices), count);
  Integers offset(count);
  for (std::int64_t cloud = 0; cloud < count; ++cloud) {
    offset[cloud] = std::ranges::upper_bound(indices, cloud) - indices.begin();
  }
  return from_offset(std::move(offset));
}

std::int64_t Batch::points() const { return offset_.empty() ? 0 : offset_.back(); }
std::int64_t Batch::samples() const { return std::ssize(sample_offset_); }
std::int64_t Batch::segments() const { return std::ssize(offset_); }

Batch::Integers Batch::indptr() const {
  Integers starts(offset_.size() + 1);
  std::ranges::copy(offset_, starts.begin() + 1);
  return starts;
}

Batch::Integers Batch::counts() const {
  Integers sizes(offset_.size());
  std::adjacent_difference(offset_.begin(), offset_.end(), sizes.begin());
  return sizes;
}

Batch::Integers Batch::indices() const {
  Integers clouds;
  clouds.reserve(points());
  for (std::int64_t cloud = 0; cloud < segments(); ++cloud) clouds.resize(offset_[cloud], cloud);
  return clouds;
}

std::vector<Batch::Integers> Batch::scenes() const {
  std::vector<Integers> held;
  held.reserve(segment_ends_.size());
  for (std::int64_t first = 0; const std::int64_t end : segment_ends_) {
    Integers& own = held.emplace_back(end - first);
    std::iota(own.begin(), own.end(), std::exchange(first, end));
  }
  return held;
}

Batch Batch::mix(double probability, std::uint64_t seed) const {
  if (!(probability >= 0 && probability <= 1)) {
    fail("the probability of mixing is from 0 to 1, not {}", probability);
  }
  if (draw::stream(seed, 0, 0, 0) * 0x1p-32 >= probability) return *this;
  Integers ends;
  for (std::int64_t second = 1; second <= segments(); second += 2) {
    ends.push_back(segment_ends_[std::min(second, segments() - 1)]);
  }
  Batch mixed = *this;
  mixed.join_samples(std::move(ends));
  return mixed;
}

void Batch::join_samples(Integers segment_ends) {
  Integers offset;
  offset.reserve(segment_ends.size());
  for (const std::int64_t end : segment_ends) offset.push_back(sample_offset_[end - 1]);
  segment_ends_ = std::move(segment_ends);
  set_offset(std::move(offset));
}

}  // namespace pointmill
