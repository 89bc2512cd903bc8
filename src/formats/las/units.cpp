#include "formats/las/units.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/point_table.h"

namespace pointmill::las {
namespace {

double metres_in(int epsg_unit) {
  switch (epsg_unit) {
    case 9001: return 1;
    case 9002: return 0.3048;
    case 9003: return 1200.0 / 3937;
    default: return 0;
  }
}

Units geotiff_units(std::string_view directory) {
  constexpr int model_type = 1024;
  constexpr int geographic = 2;
  constexpr int linear_units = 3076;
  constexpr int vertical_units = 4099;
  Units units;
  // After a header of the same size, each key is its id, a place, a count and a value.
  const std::size_t keys = directory.size() < 8 ? 0 : Slot<std::uint16_t>{6}.get(directory);
  for (std::size_t at = 8; at <= 8 * keys && at + 8 <= directory.size(); at += 8) {
    const Slot<std::uint16_t> key{at};
    if (key.get(directory, 1) != 0) continue;
    const int value = key.get(directory, 3);
    if (key.get(directory) == model_type) units.degrees = value == geographic;
    if (key.get(directory) == linear_units) units.horizontal = metres_in(value);
    if (key.get(directory) == vertical_units) units.vertical = metres_in(value);
  }
  return units;
}

/// Takes a unit's size, given the keywords that it lies in, its own last.
void take_unit(std::vector<std::string> path, double size, Units& units) {
  const std::string unit = path.back();
  if ((unit != "unit" && unit != "lengthunit" && unit != "angleunit") || !(size > 0)) return;
  path.pop_back();
  if (!path.empty() && path.back() == "axis") path.pop_back();
  if (path.empty() || std::ranges::count(path, "targetcrs") > 0) return;
  const std::string& system = path.back();
  const auto is_projected = [](const std::string& word) { return word.starts_with("proj"); };
  if (is_projected(system) || system == "local_cs" || system == "engcrs") {
    units.horizontal = size;
  } else if (system.starts_with("vert")) {
    units.vertical = size;
  } else if (system.starts_with("geog") && std::ranges::none_of(path, is_projected)) {
    units.degrees = true;
  }
}

/// WKT 1 and 2 are both KEYWORD["text", number, KEYWORD[...]], and a unit's size is its number.
Units wkt_units(std::string_view text) {
  constexpr std::size_t deepest = 32;
  Units units;
  std::vector<std::string> path;
  std::string word;
  bool quoted = false;
  for (const char letter : text) {
    if (letter == '"') quoted = !quoted;
    if (quoted || letter == '"' || letter <= ' ') continue;
    if (letter == '[' || letter == '(') {
      path.push_back(lower_case(word));
    } else if (letter != ',' && letter != ']' && letter != ')') {
      word += letter;
      continue;
    } else if (!path.empty()) {
      double size = 0;
      std::from_chars(word.data(), word.data() + word.size(), size);
      if (std::isfinite(size)) take_unit(path, size, units);
      if (letter != ',') path.pop_back();
    }
    if (path.size() > deepest) return {};
    word.clear();
  }
  return units;
}

}  // namespace

Units units_of(const Layout& layout) {
  const Vlr* wkt = layout.find("LASF_Projection", 2112);
  const Vlr* keys = layout.find("LASF_Projection", 34735);
  // Where there are both, the header says which counts.
  if (keys != nullptr && layout.minor_version >= 4 &&
      (slot::global_encoding.get(layout.header) & wkt_bit) == 0)
    wkt = nullptr;
  Units units = wkt != nullptr ? wkt_units(padded_text(wkt->data)) : Units{};
  if (keys != nullptr && units.horizontal == 0 && !units.degrees) units = geotiff_units(keys->data);
  if (units.degrees) units.horizontal = 0;
  return units;
}

}  // namespace pointmill::las
