// Fits a table of any other format into LAS.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "formats/las/plan.h"

namespace pointmill::las {
namespace {

constexpr std::int64_t block_rows = 1 << 16;
constexpr double most_steps = 0x1p31 - 2;  // From the offset, either way.

using Triple = std::array<const Field*, 3>;

/// Calls `visit` with the three numbers of each point, in order.
template <typename Visit>
void for_each_triple(const PointTable& table, const Triple& fields, const Visit& visit) {
  const std::int64_t rows = std::min(block_rows, table.size);
  std::vector<double> values(3 * rows);
  for (std::int64_t first = 0; first < table.size; first += rows) {
    const std::int64_t count = std::min(rows, table.size - first);
    for (int part = 0; part < 3; ++part) fields[part]->gather(first, count, &values[part * rows]);
    for (std::int64_t at = 0; at < count; ++at) {
      visit(std::array{values[at], values[rows + at], values[2 * rows + at]});
    }
    table.release();
  }
}

bool is_finite(const std::array<double, 3>& point) {
  return std::isfinite(point[0]) && std::isfinite(point[1]) && std::isfinite(point[2]);
}

/// Seeks the coarsest decimal scale that holds every value. Failing that it takes the finest power
/// of two that spans them, which holds most float32 values exactly.
class AxisFit {
 public:
  AxisFit(double low, double high) : offset_(low == high ? low : std::rint(low / 2 + high / 2)) {
    reach_ = std::max(high - offset_, offset_ - low);
    binary_ = std::exp2(std::ceil(std::log2(std::max(reach_, 0x1p-10) / most_steps)));
    while (digits_ > 0 && reach_ > most_steps * decimals[digits_]) --digits_;
  }

  void take(double value) {
    // Decimal fractions are rounded in float64, both in the table and as a reader computes them.
    const double rounding = 0x1p-51 * std::max(std::abs(value), std::abs(offset_));
    while (digits_ < decimals.size() && error(value, decimals[digits_]) > rounding) ++digits_;
    binary_error_ = std::max(binary_error_, error(value, binary_));
  }

  double offset() const { return offset_; }
  double scale() const { return is_decimal() ? decimals[digits_] : binary_; }
  double worst_error() const { return is_decimal() ? 0 : binary_error_; }

 private:
  static constexpr std::array decimals{1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9};

  double error(double value, double scale) const {
    return std::abs(std::rint((value - offset_) / scale) * scale + offset_ - value);
  }
  bool is_decimal() const {
    return digits_ < decimals.size() && reach_ <= most_steps * decimals[digits_];
  }

  double offset_;
  double reach_ = 0;
  double binary_ = 0;
  double binary_error_ = 0;
  std::size_t digits_ = 3;
};

/// `field` where the point is finite, and elsewhere `stand_in`.
Field where_finite(const Field& field, const Triple& axes, double stand_in) {
  const auto derive = [field, stand_in, xyz = std::array{*axes[0], *axes[1], *axes[2]}](
                          Points points, char* numbers) {
    std::vector<double> values(points.size());
    std::vector<double> coordinates(points.size());
    field.gather(points, values.data());
    for (const Field& axis : xyz) {
      axis.gather(points, coordinates.data());
      for (std::size_t at = 0; at < points.size(); ++at) {
        if (!std::isfinite(coordinates[at])) values[at] = stand_in;
      }
    }
    std::memcpy(numbers, values.data(), values.size() * sizeof(double));
  };
  return {.name = field.name, .type = Scalar::float64, .derive = derive};
}

class Conversion {
 public:
  explicit Conversion(const ScanOutput& output) : table_(output.table), added_(output.added) {
    std::erase_if(table_.fields, [&](const Field& field) {
      // A new colour replaces the old one under any spelling.
      return std::ranges::any_of(added_, [&](const Field& other) {
        const Field* old = is_colour(other.name) ? output.table.find(other.name) : nullptr;
        return other.name == field.name || (old != nullptr && old->name == field.name);
      });
    });
    table_.fields.insert(table_.fields.end(), added_.begin(), added_.end());
  }

  Plan plan() && {
    start_header();
    const Triple axes{table_.find("x"), table_.find("y"), table_.find("z")};
    const auto stand_in = fit_coordinates(axes);
    const Triple colours{table_.find("red"), table_.find("green"), table_.find("blue")};
    const double factor = std::ranges::count(colours, nullptr) == 0 ? colour_factor(colours) : 0;
    plan_.format = factor == 0 ? 6 : (table_.find("nir") == nullptr ? 7 : 8);
    plan_.record_size = point_formats[plan_.format].size;

    std::vector<const Field*> stored;
    for (const Dimension& dimension : standard_dimensions(plan_.format, plan_.header)) {
      const Field* own = table_.find(dimension.name);
      const bool is_axis = dimension.at < 12;
      if (own != nullptr && !is_axis && !is_colour(dimension.name) && !suits(*own, dimension)) {
        own = nullptr;
      }
      stored.push_back(own);
      if (own != nullptr && dimension.name == "gps_time") declare_time(*own);
      const bool is_withheld = dimension.name == "withheld";
      if (own == nullptr && !dimension.name.ends_with("returns") &&
          dimension.name != "return_number" && !is_withheld) {
        continue;
      }
      // LAS counts returns from 1.
      Field field = own != nullptr ? *own : Field{"", Scalar::uint8, is_withheld ? "\0" : "\1", 0};
      if (is_colour(dimension.name)) field = widened_colour(field, factor);
      if (stand_in && (is_axis || is_withheld)) {
        field = where_finite(field, axes, is_axis ? (*stand_in)[dimension.at / 4] : 1);
      }
      plan_.stores.push_back({field, dimension});
    }
    for (const Field& field : table_.fields) {
      if (std::ranges::count(stored, &field) == 0) plan_.add_attribute(field);
    }
    return std::move(plan_);
  }

 private:
  /// The date stays 0, so that bytes repeat.
  void start_header() {
    std::string& header = plan_.header;
    header.resize(header_sizes[4]);
    magic.copy(header.data(), magic.size());
    slot::global_encoding.set(header, wkt_bit);
    slot::major_version.set(header, 1);
    slot::minor_version.set(header, 4);
    std::string_view("OTHER").copy(&header[26], 32);
    std::string_view("pointmill").copy(&header[58], 32);
  }

  /// The header says whether times are seconds of a week, or adjusted standard time.
  void declare_time(const Field& time) {
    constexpr std::uint16_t standard_time_bit = 1;
    constexpr double two_weeks = 14 * 24 * 3600;  // A flight may go on past the week's end.
    for_each_triple(table_, {&time, &time, &time}, [&](const std::array<double, 3>& times) {
      if (times[0] < 0 || times[0] > two_weeks) {
        slot::global_encoding.set(plan_.header, wkt_bit | standard_time_bit);
      }
    });
  }

  /// If some points are not finite, returns where they go.
  std::optional<std::array<double, 3>> fit_coordinates(const Triple& axes) {
    std::array<double, 3> first{};
    std::array<double, 3> low{};
    std::array<double, 3> high{};
    std::int64_t finite = 0;
    for_each_triple(table_, axes, [&](const std::array<double, 3>& point) {
      if (!is_finite(point)) return;
      if (finite++ == 0) first = low = high = point;
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = std::min(low[axis], point[axis]);
        high[axis] = std::max(high[axis], point[axis]);
      }
    });
    std::array fits{AxisFit(low[0], high[0]), AxisFit(low[1], high[1]), AxisFit(low[2], high[2])};
    for_each_triple(table_, axes, [&](const std::array<double, 3>& point) {
      if (!is_finite(point)) return;
      for (int axis = 0; axis < 3; ++axis) fits[axis].take(point[axis]);
    });
    double error = 0;
    for (int axis = 0; axis < 3; ++axis) {
      slot::scale.set(plan_.header, fits[axis].scale(), axis);
      slot::offset.set(plan_.header, fits[axis].offset(), axis);
      error = std::max(error, fits[axis].worst_error());
    }
    if (error > 0) {
      plan_.warnings.push_back(fmt::format(
          "LAS stores coordinates as 32-bit integers, which moves them by up to {:.2g}; a .ply "
          "file keeps them exact",
          error));
    }
    if (finite == table_.size) return std::nullopt;
    plan_.warnings.push_back(fmt::format(
        "LAS cannot hold the {} points whose coordinates are not finite: they are marked "
        "'withheld', and lie on the first point that is",
        table_.size - finite));
    return first;
  }

  /// What brings them to 16 bits, or 0 if they are not colours of any usual range.
  double colour_factor(const Triple& colours) {
    double low = 0;
    double high = 0;
    std::int64_t missing = 0;
    for_each_triple(table_, colours, [&](const std::array<double, 3>& colour) {
      missing += std::isnan(colour[0] + colour[1] + colour[2]) ? 1 : 0;
      for (const double level : colour) {
        low = std::min(low, level);
        high = std::max(high, level);
      }
    });
    if (low < 0 || high > 65535) {
      plan_.warnings.push_back(fmt::format(
          "its colours run from {} to {}, so they are written as extra bytes", low, high));
      return 0;
    }
    const bool whole = is_integer(colours[0]->type);
    const double factor = high > 255 ? 1 : (high > 1 || whole ? 257 : 65535);
    bool rounded = false;
    if (!whole) {
      for_each_triple(table_, colours, [&](const std::array<double, 3>& colour) {
        for (const double level : colour) {
          rounded = rounded || std::abs(level * factor - std::rint(level * factor)) > 0.01;
        }
      });
    }
    if (rounded) plan_.warnings.emplace_back("LAS has 16-bit colour, so its colours are rounded");
    if (missing > 0) {
      plan_.warnings.push_back(
          fmt::format("LAS cannot hold the NaN in the colours of {} points: it is 0", missing));
    }
    return factor;
  }

  /// A field that the caller adds is meant for the standard one, so a misfit is the writer's error.
  bool suits(const Field& field, const Dimension& dimension) const {
    if (std::ranges::count(added_, field.name, &Field::name) > 0) return true;
    if (field.type == dimension.type && dimension.bits == 0) return true;
    bool all = true;
    for_each_triple(table_, {&field, &field, &field}, [&](const std::array<double, 3>& values) {
      const bool is_rounded = is_integer(field.type) && std::abs(values[0]) >= 0x1p53;
      all = all && dimension.holds(values[0]) && !is_rounded;
    });
    return all;
  }

  PointTable table_;
  const std::vector<Field>& added_;
  Plan plan_;
};

}  // namespace

Plan plan_conversion(const ScanOutput& output) { return Conversion(output).plan(); }

}  // namespace pointmill::las
