#include "scan/scene/outline.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <ranges>

#include "scan/blocks.h"

namespace pointmill {
namespace {

// It puts points about 5 cm apart on the surfaces of an office.
constexpr std::int64_t sample_points = 1 << 15;

bool is_finite(const Spot& spot) {
  return std::isfinite(spot[0]) && std::isfinite(spot[1]) && std::isfinite(spot[2]);
}

void draw_sample(const PointTable& table, std::span<const Field> fields, Outline& outline) {
  // One row at random from each of equal runs, since a fixed step can fall in with scan lines.
  const std::int64_t runs = std::min(table.size, sample_points * table.size / outline.points);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a scan always looks the same.
  for (std::int64_t run = 0, released = 0; run < runs; ++run) {
    const std::int64_t first = table.size * run / runs;
    const auto length = static_cast<std::uint64_t>(table.size * (run + 1) / runs - first);
    const auto row = static_cast<std::uint32_t>(first + random() % length);
    if (row - released > block_points) {
      table.release();
      released = row;
    }
    const Spot spot{fields[0][row], fields[1][row], fields[2][row]};
    const auto is_lost = [&](const Field& field) { return !std::isfinite(field[row]); };
    if (!is_finite(spot) || std::ranges::any_of(fields.subspan(3), is_lost)) continue;
    outline.sample.push_back(spot);
    outline.rows.push_back(row);
  }
}

template <typename Values>
std::size_t outermost(const Values& values) {
  return values.size() / 200;
}

}  // namespace

Box joined(const Box& one, const Box& other) {
  return {joined(one[0], other[0]), joined(one[1], other[1]), joined(one[2], other[2])};
}

Outline outline_of(const PointTable& table, std::span<const Field> colours, ThreadPool& pool) {
  std::vector<Field> fields = coordinates_of(table);
  fields.insert(fields.end(), colours.begin(), colours.end());
  Outline outline{.survey = survey_fields(fields, table, pool)};
  outline.points = outline.survey.starts.back();
  for (std::size_t index = 0; index < fields.size(); ++index) {
    Bounds& bounds = index < 3 ? outline.box[index] : outline.colour;
    bounds = joined(bounds, outline.survey.bounds[index]);
  }
  if (outline.points > 0) draw_sample(table, fields, outline);
  return outline;
}

double density_of(const Outline& outline) {
  constexpr std::size_t probes = 400;
  constexpr std::size_t neighbours = 6;
  const std::vector<Spot>& sample = outline.sample;
  if (sample.size() <= neighbours) return std::numeric_limits<double>::quiet_NaN();
  std::vector<double> squared_reach;
  for (std::size_t probe = 0; probe < probes; ++probe) {
    const Spot& centre = sample[sample.size() * probe / probes];
    std::array<double, neighbours + 1> nearest{};  // With itself.
    nearest.fill(std::numeric_limits<double>::infinity());
    for (const Spot& spot : sample) {
      const Spot way{spot[0] - centre[0], spot[1] - centre[1], spot[2] - centre[2]};
      double squared = way[0] * way[0] + way[1] * way[1] + way[2] * way[2];
      if (squared >= nearest.back()) continue;
      for (double& kept : nearest) {
        if (squared < kept) std::swap(squared, kept);
      }
    }
    squared_reach.push_back(nearest.back());
  }
  std::ranges::sort(squared_reach);
  // Among points at random, the median disc out to the k-th neighbour has room for k - 1/3.
  const double sampled = (neighbours - 1.0 / 3) / (std::numbers::pi * squared_reach[probes / 2]);
  if (!std::isnormal(sampled)) return std::numeric_limits<double>::quiet_NaN();
  return sampled * static_cast<double>(outline.points) / static_cast<double>(sample.size());
}

void for_each_spot(const PointTable& table,
                   const std::function<void(std::uint32_t row, const Spot&)>& visit) {
  const std::vector<Field> fields = coordinates_of(table);
  std::array<std::array<double, strip_points>, 3> values{};
  for (std::int64_t first = 0; first < table.size; first += strip_points) {
    if (first > 0 && first % block_points == 0) table.release();
    const std::int64_t count = std::min(strip_points, table.size - first);
    for (int axis = 0; axis < 3; ++axis) fields[axis].gather(first, count, values[axis].data());
    for (std::int64_t at = 0; at < count; ++at) {
      const Spot spot{values[0][at], values[1][at], values[2][at]};
      if (is_finite(spot)) visit(static_cast<std::uint32_t>(first + at), spot);
    }
  }
}

std::vector<double> sorted_along(std::span<const Spot> spots, int axis) {
  std::vector<double> values;
  values.reserve(spots.size());
  for (const Spot& spot : spots) values.push_back(spot[axis]);
  std::ranges::sort(values);
  return values;
}

Bounds bulk_of(std::span<const double> sorted) {
  return {sorted[outermost(sorted)], sorted[sorted.size() - 1 - outermost(sorted)]};
}

Box bulk_of(std::span<const Spot> spots) {
  Box box;
  std::vector<double> ends(outermost(spots) + 1);
  for (int axis = 0; axis < 3; ++axis) {
    const auto values = std::views::transform(spots, [&](const Spot& spot) { return spot[axis]; });
    const auto innermost = [&](auto order) {
      std::partial_sort_copy(values.begin(), values.end(), ends.begin(), ends.end(), order);
      return ends.back();
    };
    box[axis] = {innermost(std::less()), innermost(std::greater())};
  }
  return box;
}

}  // namespace pointmill
