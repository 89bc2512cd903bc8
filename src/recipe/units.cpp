#include "recipe/units.h"

#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "formats/point_table.h"
#include "pointmill/frame.h"
#include "pointmill/scan.h"

namespace pointmill {
namespace {

constexpr std::array<std::string_view, 6> axis_names{"x", "y", "z", "-x", "-y", "-z"};

const Unit* find_unit(double metres) {
  for (const Unit& unit : known_units) {
    if (std::abs(metres / unit.metres - 1) < 1e-7) return &unit;
  }
  return nullptr;
}

}  // namespace

double parse_unit(std::string_view text) {
  const std::string word = lower_case(text);
  for (const Unit& unit : known_units) {
    if (word == unit.symbol || word == unit.name) return unit.metres;
    if (unit.other_names.find(' ' + word + ' ') != std::string_view::npos) return unit.metres;
  }
  double metres = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), metres);
  if (error == std::errc() && end == text.end() && metres >= 1e-9 && metres <= 1e9) return metres;
  fail("'{}' is none of m, cm, mm, ft, us-ft and in, nor a number of metres above 0", text);
}

std::int64_t parse_bytes(std::string_view text) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  std::string unit = lower_case({end, text.end()});
  const std::size_t power =
      unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  if (error == std::errc() && power != std::string::npos) {
    unit.erase(0, 1);
    const double bytes = count * std::pow(unit == "ib" ? 1024 : 1000, power + 1);
    if ((unit.empty() || unit == "b" || unit == "ib") && bytes >= 1 && bytes <= 1e18) {
      return static_cast<std::int64_t>(bytes);
    }
  }
  fail("'{}' is not a size such as 500M or 2G", text);
}

std::string unit_name(double metres) {
  const Unit* unit = find_unit(metres);
  return unit != nullptr ? std::string(unit->name) : fmt::format("units of {:.9g} m", metres);
}

std::string unit_symbol(double metres) {
  const Unit* unit = find_unit(metres);
  return unit != nullptr ? std::string(unit->symbol) : fmt::format("x {:.9g} m", metres);
}

Axis parse_axis(std::string_view text) {
  const std::string word = lower_case(text.substr(text.starts_with('+') ? 1 : 0));
  for (std::size_t index = 0; index < axis_names.size(); ++index) {
    if (word == axis_names[index]) return static_cast<Axis>(index);
  }
  fail("'{}' is none of x, y, z, -x, -y and -z", text);
}

std::string to_string(Axis axis) { return std::string(axis_names.at(static_cast<int>(axis))); }

}  // namespace pointmill
