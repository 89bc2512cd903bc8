#include "formats/field.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

namespace pointmill {
namespace {

constexpr std::size_t strip = 512;

/// Calls `visit(points, done)` on short runs of consecutive points.
template <typename Visit>
void in_strips(std::int64_t first, std::int64_t count, const Visit& visit) {
  std::array<std::uint32_t, strip> points;
  for (std::int64_t done = 0; done < count; done += strip) {
    const auto some = std::span(points).first(std::min<std::size_t>(strip, count - done));
    std::iota(some.begin(), some.end(), static_cast<std::uint32_t>(first + done));
    visit(some, done);
  }
}

}  // namespace

void Field::copy(Points points, char* numbers) const {
  if (derive) return derive(points, numbers);
  with_type(type, [&](auto zero) {
    for (const std::uint32_t point : points) {
      std::memcpy(numbers, address(point), sizeof zero);
      numbers += sizeof zero;
    }
  });
}

void Field::copy(std::int64_t first, std::int64_t count, char* numbers) const {
  in_strips(first, count, [&](Points points, std::int64_t done) {
    copy(points, numbers + done * size_of(type));
  });
}

void Field::gather(Points points, double* values) const {
  if (derive && type == Scalar::float64) return derive(points, reinterpret_cast<char*>(values));
  if (!derive) {
    return with_type(type, [&](auto zero) {
      for (const std::uint32_t point : points) {
        *values++ = static_cast<double>(load_unaligned<decltype(zero)>(address(point)));
      }
    });
  }
  std::array<char, strip * sizeof(double)> numbers;
  const Field packed{.type = type, .data = numbers.data(), .stride = size_of(type)};
  for (std::size_t done = 0; done < points.size(); done += strip) {
    const Points some = points.subspan(done, std::min(strip, points.size() - done));
    derive(some, numbers.data());
    packed.gather(0, std::ssize(some), values + done);
  }
}

void Field::gather(std::int64_t first, std::int64_t count, double* values) const {
  if (derive) {
    return in_strips(first, count,
                     [&](Points points, std::int64_t done) { gather(points, values + done); });
  }
  with_type(type, [&](auto zero) {
    for (std::int64_t at = 0; at < count; ++at) {
      values[at] = static_cast<double>(load_unaligned<decltype(zero)>(address(first + at)));
    }
  });
}

double Field::operator[](std::int64_t point) const {
  double value = 0;
  gather(point, 1, &value);
  return value;
}

Field scaled_field(std::string name, Field source, double scale, double offset) {
  const auto derive = [source = std::move(source), scale, offset](Points points, char* numbers) {
    std::array<double, strip> values;
    for (std::size_t done = 0; done < points.size(); done += strip) {
      const std::size_t count = std::min(strip, points.size() - done);
      source.gather(points.subspan(done, count), values.data());
      for (double& value : std::span(values).first(count)) value = value * scale + offset;
      std::memcpy(numbers + done * sizeof(double), values.data(), count * sizeof(double));
    }
  };
  return {.name = std::move(name), .type = Scalar::float64, .derive = derive};
}

Field masked_field(const Field& source, Field mask) {
  const auto derive = [source, mask = std::move(mask)](Points points, char* numbers) {
    std::array<double, strip> values;
    std::array<char, strip> marks;
    for (std::size_t done = 0; done < points.size(); done += strip) {
      const Points some = points.subspan(done, std::min(strip, points.size() - done));
      source.gather(some, values.data());
      mask.copy(some, marks.data());
      for (std::size_t at = 0; at < some.size(); ++at) {
        if (marks[at] != 0) values[at] = std::numeric_limits<double>::quiet_NaN();
      }
      std::memcpy(numbers + done * sizeof(double), values.data(), some.size() * sizeof(double));
    }
  };
  return {.name = source.name, .type = Scalar::float64, .derive = derive};
}

Field select_rows(const Field& source, Points rows) {
  Field selected = source;
  selected.data = nullptr;
  selected.derive = [source, rows](Points points, char* numbers) {
    std::array<std::uint32_t, strip> some;
    for (std::size_t done = 0; done < points.size(); done += strip) {
      const std::size_t count = std::min(strip, points.size() - done);
      for (std::size_t at = 0; at < count; ++at) some[at] = rows[points[done + at]];
      source.copy(std::span(some).first(count), numbers + done * size_of(source.type));
    }
  };
  return selected;
}

}  // namespace pointmill
