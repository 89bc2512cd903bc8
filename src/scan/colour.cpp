#include "scan/colour.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace pointmill {
namespace {

// Averaging in floating point can leave white a little above its range.
constexpr double slack = 1.001;

}  // namespace

std::vector<Field> colours_of(const PointTable& table) {
  std::vector<Field> colours;
  for (const char* name : {"red", "green", "blue"}) {
    const Field* field = table.find(name);
    if (field == nullptr) return {};
    colours.push_back(*field);
  }
  return colours;
}

bool is_nearly_all_below(const PointTable& table, std::span<const Field> channels, Points rows,
                         double limit) {
  std::size_t looked_at = 0;
  std::size_t bright = 0;
  for (std::size_t at = 0; at < rows.size(); at += rows.size() / 200 + 1, ++looked_at) {
    bright +=
        std::ranges::any_of(channels, [&](const Field& one) { return one[rows[at]] >= limit; });
    table.release_after_row();
  }
  return bright * 50 < looked_at;
}

double find_colour_range(std::span<const Field> channels, std::span<const std::uint32_t> rows,
                         Bounds bounds, std::optional<double> stated) {
  if (bounds.min < 0) {
    fail(
        "its colour goes down to {:.6g}, so it is not plain red, green and blue; store it from 0 "
        "up",
        bounds.min);
  }
  if (stated) {
    if (!std::isfinite(*stated) || *stated <= 0) fail("white cannot be {}", *stated);
    if (bounds.max <= *stated * slack) return *stated;
    fail(
        "its colour goes up to {:.6g}, beyond the stated range of {}; correct --colour-range, or "
        "the recipe's colour_range",
        bounds.max, *stated);
  }
  if (std::ranges::any_of(
          channels, [&](const Field& channel) { return channel.type != channels.front().type; })) {
    fail("its colour channels differ in type; pass --colour-range with the value of white");
  }
  const Scalar type = channels.front().type;
  if (type == Scalar::uint8) return 255;
  if (!is_integer(type) && bounds.max <= slack) return 1;

  const auto all_multiples_of = [&](double step) {
    return std::ranges::all_of(channels, [&](const Field& channel) {
      return std::ranges::all_of(rows, [&](std::uint32_t row) {
        return channel[row] == step * std::floor(channel[row] / step);
      });
    });
  };
  // A real scan has something brighter than an eighth of white. Below that, a dark scan cannot be
  // told from a smaller range, such as 12 bits.
  const auto fills = [&](double range) {
    return bounds.max > range / 8 && bounds.max <= range * slack;
  };
  if (fills(255) || (bounds.max <= 255 && all_multiples_of(1))) return 255;
  if (bounds.max <= 255 * 256 && all_multiples_of(256)) return 255 * 256;
  if (fills(65535) || (bounds.max <= 65535 && all_multiples_of(257))) return 65535;
  fail(
      "its colour goes up to {:.6g}, which fits none of the ranges 1, 255 and 65535; pass "
      "--colour-range with the value of white",
      bounds.max);
}

}  // namespace pointmill
