#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "formats/point_table.h"
#include "scan/survey.h"

namespace pointmill {

using Spot = std::array<double, 3>;
using Box = std::array<Bounds, 3>;

Box joined(const Box& one, const Box& other);
inline Box box_of(const Spot& spot) {
  return {{{spot[0], spot[0]}, {spot[1], spot[1]}, {spot[2], spot[2]}}};
}

/// What a scan is judged by: its exact bounds, and a sample of bounded size.
struct Outline {
  std::int64_t points = 0;  ///< Those that are finite.
  Box box;
  Bounds colour;  ///< Over all channels.
  std::vector<Spot> sample;
  std::vector<std::uint32_t> rows;  ///< Of the sample.
  Survey survey;                    ///< Of x, y, z and the colours.
};

/// A point is left out unless its `colours` are finite too.
Outline outline_of(const PointTable& table, std::span<const Field> colours, ThreadPool& pool);

/// The median number of points on a square unit of surface. NaN if there are too few to tell.
double density_of(const Outline& outline);

/// Visits the points with finite coordinates in order, holding little of the file in memory.
void for_each_spot(const PointTable& table,
                   const std::function<void(std::uint32_t row, const Spot&)>& visit);

std::vector<double> sorted_along(std::span<const Spot> spots, int axis);
/// Without the outermost 0.5% at each end. `sorted` is not empty.
Bounds bulk_of(std::span<const double> sorted);
Box bulk_of(std::span<const Spot> spots);

}  // namespace pointmill
