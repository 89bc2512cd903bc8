#include "scan/scene/checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "recipe/units.h"
#include "scan/frame.h"
#include "scan/scene/parts.h"
#include "scan/scene/upright.h"

namespace pointmill {
namespace {

using Range = Expectations::Range;

/// The largest body of a sample, whatever its unit.
std::vector<Spot> main_body(const std::vector<Spot>& sample) {
  const Box box = bulk_of(sample);
  const auto [least, most] = std::minmax({box[0].extent(), box[1].extent(), box[2].extent()});
  if (!std::isnormal(most / 1000)) return sample;
  const Rooms rooms(sample, std::max(least / 6, most / 1000),
                    std::numeric_limits<double>::infinity());
  std::vector<Spot> body = sample;
  std::erase_if(body, [&](const Spot& spot) { return rooms.room_of(spot) != 0; });
  return body;
}

struct Reading {
  const Unit* unit = nullptr;  ///< Null for the one that was assumed.
  double factor = 1;
  Storeys storeys;
};

/// The unit in which `levels` are storeys of the usual height. The assumed one has the first claim.
std::optional<Reading> read_levels(std::span<const double> levels, const Range& usual,
                                   double assumed) {
  Reading best{.storeys = find_storeys(levels, usual[0])};
  if (are_usual(best.storeys, usual)) return best;
  // Most rooms are near the low end of the range.
  const double typical = std::cbrt(usual[0] * usual[0] * usual[1]);
  double least = std::numeric_limits<double>::infinity();
  for (const Unit& unit : known_units) {
    if (unit.symbol == "us-ft") continue;
    const double factor = unit.metres / assumed;
    const Storeys storeys = find_storeys(levels, usual[0] / factor);
    const double distance = std::abs(std::log(storeys.heights[0] * factor / typical));
    if (!are_usual(storeys, {usual[0] / factor, usual[1] / factor}) || distance >= least) continue;
    least = distance;
    best = {&unit, factor, storeys};
  }
  return best.unit != nullptr ? std::optional(best) : std::nullopt;
}

std::vector<double> levels_along(std::span<const Spot> body, Axis up) {
  std::vector<double> levels = sorted_along(body, index_of(up));
  if (sign_of(up) > 0) return levels;
  std::ranges::reverse(levels);
  for (double& level : levels) level = -level;
  return levels;
}

/// The scan's own name for an axis of the frame.
Axis in_scan(Axis axis, Axis up) {
  const Axis source = turn_for(up)[index_of(axis)];
  return static_cast<Axis>(index_of(source) + (sign_of(source) * sign_of(axis) < 0 ? 3 : 0));
}

std::string size_of(const Box& box) {
  return fmt::format("{:.4g} by {:.4g} by {:.4g}", box[0].extent(), box[1].extent(),
                     box[2].extent());
}

bool reaches_past(const Box& box, const Box& inner, double distance) {
  return std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
    return std::max(inner[axis].min - box[axis].min, box[axis].max - inner[axis].max) > distance;
  });
}

/// How the recipe depends on a scan's extent. Empty if it does not.
std::string use_of_extent(const RecipeData& recipe) {
  const auto has = [&](Feature::Kind kind) {
    return std::ranges::count(recipe.features, kind, &Feature::kind) > 0;
  };
  if (recipe.grid) {
    const bool moves = recipe.placement.centre != Placement::Centre::none;
    return moves && has(Feature::Kind::position) ? "the recipe centres on the room" : "";
  }
  if (has(Feature::Kind::scaled)) return "the recipe scales by the room's extent";
  return has(Feature::Kind::position) ? "the recipe measures from the room's lowest corner" : "";
}

std::vector<std::string> check_rooms(const PointTable& table, const Outline& outline,
                                     const RecipeData& recipe, const std::string& use) {
  // The sample can show that all is well. Anything else takes a pass over the points.
  const Rooms seen = rooms_for(outline.sample, recipe);
  if (seen.rooms().size() == 1 && seen.strays() == 0 &&
      !reaches_past(outline.box, seen.rooms().front().box, seen.cell())) {
    return {};
  }
  const Rooms found = rooms_for(table, outline, recipe);
  Box box;
  for (const Rooms::Room& room : found.rooms()) box = joined(box, room.box);
  std::vector<std::string> warnings;
  if (found.strays() > 0 && reaches_past(outline.box, box, found.cell() / 2)) {
    warnings.push_back(
        fmt::format("{} stray {} its extent from {} to {}, and {}; --trim leaves stray points out",
                    found.strays(), found.strays() == 1 ? "point stretches" : "points stretch",
                    size_of(box), size_of(outline.box), use));
  }
  if (found.rooms().size() > 1) {
    warnings.push_back(
        fmt::format("it has {} rooms that lie apart, and {}; --split labels each by itself",
                    found.rooms().size(), use));
  }
  return warnings;
}

}  // namespace

std::optional<Misfit> check_frame(const Outline& outline, const RecipeData& recipe, double unit,
                                  Axis up) {
  if (!recipe.expects.height || outline.sample.empty()) return {};
  const Range& usual = *recipe.expects.height;
  const std::vector<Spot> body = main_body(outline.sample);
  std::optional<Reading> reading = read_levels(levels_along(body, Axis::z), usual, unit);

  std::vector<Spot> lowest = body;
  if (reading && !reading->storeys.cuts.empty()) {
    std::erase_if(lowest, [&](const Spot& spot) { return spot[2] > reading->storeys.cuts[0]; });
  }
  Axis better = find_up(lowest);
  if (better != Axis::z) {
    const std::optional<Reading> turned = read_levels(levels_along(body, better), usual, unit);
    // A hall is not a tower in feet that lies on its side.
    const bool fits_already = reading && reading->unit == nullptr;
    if (turned && (turned->unit == nullptr || !fits_already)) {
      reading = turned;
    } else {
      better = Axis::z;
    }
  }
  if (!reading) return {};

  const std::string axis = to_string(in_scan(better, up));
  if (reading->unit == nullptr) {
    if (better == Axis::z) return {};
    return Misfit{fmt::format(
        "its floor and ceiling seem to lie across {0}, not {1}; if {0} is up, pass --up {0}", axis,
        to_string(up))};
  }
  const double height = reading->storeys.heights[0];
  return Misfit{
      fmt::format("it is {:.4g} high, where the recipe expects {:.4g} to {:.4g}, so it seems to be "
                  "in {}{}; if so, pass --units {}{}",
                  height, usual[0], usual[1], reading->unit->name,
                  better == Axis::z ? "" : ", with " + axis + " up", reading->unit->symbol,
                  better == Axis::z ? "" : " --up " + axis),
      reading->factor < 0.1 && reading->storeys.closed};
}

std::vector<std::string> check_extent(const PointTable& table, const Outline& outline,
                                      const RecipeData& recipe) {
  if (outline.sample.empty()) return {};
  const std::string use = use_of_extent(recipe);
  std::vector<std::string> warnings;
  if (!use.empty()) warnings = check_rooms(table, outline, recipe, use);
  if (!warnings.empty()) return warnings;

  const auto& [unit, height, size] = recipe.expects;
  const std::size_t storeys = storey_cuts(outline, recipe).size() + 1;
  const double tall = outline.box[2].extent();
  if (storeys > 1 && !use.empty()) {
    warnings.push_back(
        fmt::format("it has {} storeys, and {}; --split labels each by itself", storeys, use));
  } else if (height && (tall < (*height)[0] || tall > (*height)[1])) {
    warnings.push_back(fmt::format(
        "it is {:.4g} high, where the recipe expects a whole room, {:.4g} to {:.4g} high; check "
        "--units and --up",
        tall, (*height)[0], (*height)[1]));
  }
  const auto [narrow, wide] = std::minmax({outline.box[0].extent(), outline.box[1].extent()});
  if (size && (narrow < (*size)[0] || wide > (*size)[1])) {
    warnings.push_back(fmt::format(
        "it is {:.4g} by {:.4g}, where the recipe expects one room with sides of {:.4g} to {:.4g}; "
        "check --units{}",
        wide, narrow, (*size)[0], (*size)[1],
        wide > (*size)[1] ? ", or give rooms that adjoin a field for --split-by" : ""));
  }
  return warnings;
}

}  // namespace pointmill
