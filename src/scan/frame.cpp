#include "scan/frame.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.h"

namespace pointmill {
namespace {

using Names = std::array<const char*, 3>;
constexpr std::array<Names, 2> normal_names{
    {{"nx", "ny", "nz"}, {"normal_x", "normal_y", "normal_z"}}};

/// Does nothing if the table lacks one of the three.
void turn(PointTable& table, const Names& names, Axis up, double scale) {
  std::array<std::size_t, 3> places{};
  for (int axis = 0; axis < 3; ++axis) {
    const Field* field = table.find(names[axis]);
    if (field == nullptr) return;
    places[axis] = field - table.fields.data();
  }
  const std::vector<Field> stored = table.fields;
  for (int axis = 0; const Axis from : turn_for(up)) {
    const std::size_t place = places[axis++];
    const double factor = scale * sign_of(from);
    const Field& source = stored[places[index_of(from)]];
    // A GPU can take a stored field as it is.
    table.fields[place] = factor == 1 ? source : scaled_field("", source, factor, 0);
    table.fields[place].name = stored[place].name;
  }
}

/// LAS's word for a deleted point. Without an x, it is passed over like any that is not finite.
void leave_out_withheld(PointTable& table) {
  const Field* flag = table.las ? table.find("withheld") : nullptr;
  if (flag == nullptr) return;
  const std::int64_t count = table.count_marked(*flag);
  if (count == 0) return;
  table.notes.push_back(fmt::format("{} of its points are withheld, and get no prediction", count));
  Field& x = table.fields[table.find("x") - table.fields.data()];
  x = masked_field(x, *flag);
}

void fill_field(PointTable& table, const std::string& name, double value) {
  if (table.find(name) != nullptr) return;
  const auto derive = [value](Points points, char* numbers) {
    for (std::size_t point = 0; point < points.size(); ++point) {
      std::memcpy(numbers + point * sizeof value, &value, sizeof value);
    }
  };
  table.fields.push_back({.name = name, .type = Scalar::float64, .derive = derive});
  table.notes.push_back(fmt::format("it has no field '{}', which is filled with {}", name, value));
}

}  // namespace

std::array<Axis, 3> turn_for(Axis up) {
  using enum Axis;
  // Each is a turn about x or y.
  constexpr std::array<std::array<Axis, 3>, 6> turns{{{minus_z, y, x},
                                                      {x, minus_z, y},
                                                      {x, y, z},
                                                      {z, y, minus_x},
                                                      {x, z, minus_y},
                                                      {x, minus_y, minus_z}}};
  return turns.at(static_cast<int>(up));
}

double unit_of(const PointTable& table, const RecipeData& recipe, const FrameOptions& options) {
  if (!std::isfinite(options.metres_per_unit) || options.metres_per_unit < 0) {
    fail("a unit cannot be {} metres", options.metres_per_unit);
  }
  if (options.metres_per_unit > 0) return options.metres_per_unit;
  // A recipe that names no unit works in the scan's own.
  if (!recipe.expects.unit) return 1;
  return table.metres_per_unit > 0 ? table.metres_per_unit : *recipe.expects.unit;
}

PointTable in_frame(const PointTable& table, const RecipeData& recipe,
                    const FrameOptions& options) {
  PointTable view = table;
  leave_out_withheld(view);
  for (const auto& [name, value] : options.fill) {
    if (!std::isfinite(value)) fail("the field '{}' cannot be filled with {}", name, value);
    if (const std::string word = lower_case(name); word == "colour" || word == "color") {
      for (const char* channel : {"red", "green", "blue"}) fill_field(view, channel, value);
    } else {
      fill_field(view, name, value);
    }
  }
  turn(view, {"x", "y", "z"}, options.up,
       unit_of(table, recipe, options) / recipe.expects.unit.value_or(1));
  for (const Names& names : normal_names) turn(view, names, options.up, 1);
  return view;
}

}  // namespace pointmill
