#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "formats/point_table.h"
#include "scan/survey.h"

namespace pointmill {

/// Red, green and blue, or none if the table lacks any.
std::vector<Field> colours_of(const PointTable& table);

/// The stored value of white: `stated`, or else what the types and values leave no doubt about.
/// `bounds` cover all `channels` over all points, and `rows` are a sample of those. Errors do not
/// name the scan.
double find_colour_range(std::span<const Field> channels, std::span<const std::uint32_t> rows,
                         Bounds bounds, std::optional<double> stated);

/// Whether 98% of a sample of the rows are.
bool is_nearly_all_below(const PointTable& table, std::span<const Field> channels, Points rows,
                         double limit);

}  // namespace pointmill
