#include "scan/survey.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "scan/blocks.h"

namespace pointmill {
namespace {

/// Some fields' values at a few consecutive points.
class Strip {
 public:
  explicit Strip(std::span<const Field> fields) : fields_(fields), values_(fields.size()) {}

  /// Reads from `first` on, and returns how many points it holds.
  std::int64_t read(std::int64_t first, std::int64_t last) {
    const std::int64_t count = std::min(strip_points, last - first);
    finite_.fill(true);
    for (std::size_t field = 0; field < fields_.size(); ++field) {
      fields_[field].gather(first, count, values_[field].data());
      if (is_integer(fields_[field].type)) continue;
      for (std::int64_t at = 0; at < count; ++at) finite_[at] &= std::isfinite(values_[field][at]);
    }
    return count;
  }

  bool is_finite(std::int64_t at) const { return finite_[at]; }

  Bounds bounds(std::size_t field, std::int64_t count) const {
    Bounds found;
    for (std::int64_t at = 0; at < count; ++at) {
      if (finite_[at]) found = joined(found, {values_[field][at], values_[field][at]});
    }
    return found;
  }

 private:
  std::span<const Field> fields_;
  std::vector<std::array<double, strip_points>> values_;
  std::array<bool, strip_points> finite_{};
};

void list_finite(std::span<const Field> fields, std::int64_t first, std::int64_t last,
                 std::uint32_t* rows) {
  for (Strip strip(fields); first < last; first += strip_points) {
    for (std::int64_t at = 0, count = strip.read(first, last); at < count; ++at) {
      if (strip.is_finite(at)) *rows++ = static_cast<std::uint32_t>(first + at);
    }
  }
}

}  // namespace

Survey survey_fields(std::span<const Field> fields, const PointTable& table, ThreadPool& pool) {
  const std::int64_t points = table.size;
  std::vector<std::vector<Bounds>> bounds(count_blocks(points), std::vector<Bounds>(fields.size()));
  std::vector<std::int64_t> starts(bounds.size() + 1);
  for_each_block(pool, points, [&](std::int64_t block, std::int64_t first, std::int64_t last) {
    std::int64_t finite = 0;
    for (Strip strip(fields); first < last; first += strip_points) {
      const std::int64_t count = strip.read(first, last);
      for (std::int64_t at = 0; at < count; ++at) finite += strip.is_finite(at) ? 1 : 0;
      for (std::size_t field = 0; field < fields.size(); ++field) {
        bounds[block][field] = joined(bounds[block][field], strip.bounds(field, count));
      }
    }
    starts[block + 1] = finite;
    table.release();
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  Survey survey{.bounds = std::vector<Bounds>(fields.size()), .starts = std::move(starts)};
  for (const Field& field : fields) survey.names.push_back(field.name);
  for (const std::vector<Bounds>& found : bounds) {
    std::ranges::transform(survey.bounds, found, survey.bounds.begin(), joined);
  }
  return survey;
}

FiniteRows list_rows(const Survey& survey, std::span<const Field> fields, const PointTable& table,
                     ThreadPool& pool) {
  const std::vector<std::int64_t>& starts = survey.starts;
  const auto storage = table.memory.allocate(starts.back() * sizeof(std::uint32_t));
  auto* rows = reinterpret_cast<std::uint32_t*>(storage->data());
  for_each_block(pool, table.size, [&](std::int64_t block, std::int64_t first, std::int64_t last) {
    if (starts[block + 1] - starts[block] == last - first) {
      std::iota(rows + starts[block], rows + starts[block + 1], static_cast<std::uint32_t>(first));
    } else {
      list_finite(fields, first, last, rows + starts[block]);
    }
    table.release();
  });
  return {{rows, rows + starts.back()}, storage};
}

std::vector<Field> coordinates_of(const PointTable& table) {
  std::vector<Field> fields;
  for (const char* axis : {"x", "y", "z"})
    fields.push_back(table.require(axis, "every scan needs"));
  return fields;
}

}  // namespace pointmill
