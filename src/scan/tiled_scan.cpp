#include "scan/tiled_scan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "base/fail.h"
#include "scan/blocks.h"
#include "scan/colour.h"

namespace pointmill {

using Kind = Feature::Kind;

TiledScan::TiledScan(const PointTable& table, const RecipeData& recipe, ThreadPool& pool)
    : table_(table), recipe_(recipe) {
  find_fields();
  survey_ = survey_fields(fields_, table.size, pool);
  if (table.size == 0) warnings_.emplace_back("it has no points");
  if (const std::int64_t lost = table.size - std::ssize(survey_.rows); lost > 0) {
    warnings_.push_back(
        fmt::format("{} of its {} points are not finite, and get no prediction", lost, table.size));
  }
  if (survey_.rows.empty()) return;
  try {
    settle_colour_range();
    check_coordinates();
    grid_ = make_grid(fields_, survey_, recipe.tiling, pool);
    check_windows();
  } catch (const Error& error) {
    fail("cannot label '{}': {}", table.name, error.what());
  }
}

void TiledScan::find_fields() {
  fields_ = coordinates_of(table_);
  const std::string purpose = fmt::format("the recipe '{}' needs", recipe_.name);
  for (const Feature& feature : recipe_.features) {
    const bool named = !feature.field.empty();
    field_of_.push_back(named ? static_cast<int>(fields_.size()) : feature.axis);
    if (named) fields_.push_back(table_.require(feature.field, purpose));
    centred_axes_.push_back(feature.kind == Kind::centred ? feature.axis : -1);
  }
}

void TiledScan::settle_colour_range() {
  std::vector<Field> channels;
  Bounds bounds;
  for (std::size_t channel = 0; channel < field_of_.size(); ++channel) {
    if (recipe_.features[channel].kind != Kind::colour) continue;
    channels.push_back(fields_[field_of_[channel]]);
    bounds = joined(bounds, survey_.bounds[field_of_[channel]]);
  }
  if (channels.empty()) return;
  colour_range_ = find_colour_range(channels, survey_.rows, bounds, recipe_.colour_range);
  if (!recipe_.colour_range && channels.front().type != Scalar::uint8) {
    notes_.push_back(fmt::format("its colour is taken to run from 0 to {}", colour_range_));
  }
  if (bounds.max < colour_range_ / 16) {
    warnings_.push_back(fmt::format(
        "its colour reaches only {:.6g} of {}, so the model sees it as black; if white is less "
        "than that, set colour_range in a recipe",
        bounds.max, colour_range_));
  }
}

void TiledScan::check_coordinates() {
  for (int axis = 0; axis < 3; ++axis) {
    const Bounds& bounds = survey_.bounds[axis];
    if (bounds.extent() > std::numeric_limits<float>::max()) {
      fail("it spans {:.3g} in {}; remove stray points", bounds.extent(), "xyz"[axis]);
    }
    const auto largest = static_cast<float>(std::max(-bounds.min, bounds.max));
    const float step = largest - std::nextafter(largest, 0.0F);
    if (fields_[axis].type == Scalar::float32 && step > recipe_.tiling.window / 100) {
      warnings_.push_back(
          fmt::format("as float32, its {} moves in steps of {:.3g}; export it with doubles",
                      "xyz"[axis], step));
    }
  }
}

void TiledScan::check_windows() {
  const auto windows = static_cast<double>(grid_.windows.size());
  double mean = 0;
  for (const Window& window : grid_.windows) mean += static_cast<double>(window.size) / windows;
  const double chunk = recipe_.tiling.chunk;
  // Millimetres read as metres leave every point alone in its windows.
  if (windows > 100 && mean < chunk / 256) {
    const std::string sparse = fmt::format(
        "it spans {:.4g} by {:.4g}, and a window of {} holds {:.1f} points on average where the "
        "model expects {}; check that its units are the recipe's",
        grid_.axes[0].extent, grid_.axes[1].extent, recipe_.tiling.window, mean, chunk);
    if (windows > 10'000 && mean < 2) throw Error(sparse);
    warnings_.push_back(sparse);
  } else if (windows < 0.1 * grid_.counts[0] * grid_.counts[1] &&
             std::ranges::count(recipe_.features, Kind::scaled, &Feature::kind) > 0) {
    warnings_.push_back(fmt::format(
        "most of its extent of {:.4g} by {:.4g} is empty, and the recipe scales by that extent; "
        "remove stray points, and label one room at a time",
        grid_.axes[0].extent, grid_.axes[1].extent));
  }
}

Position TiledScan::centre_of(const Window& window) const {
  return {draw::window_centre(grid_.axes[0], window.column),
          draw::window_centre(grid_.axes[1], window.row)};
}

void TiledScan::describe(Places places, Position* positions, float* features,
                         ThreadPool& pool) const {
  for_each_strip(pool, places.size(), [&](std::int64_t first, std::int64_t last) {
    describe_strip(places.first + first, last - first, positions + first,
                   features + first * field_of_.size());
  });
}

void TiledScan::describe_strip(std::int64_t first, std::int64_t count, Position* positions,
                               float* features) const {
  std::array<std::uint32_t, strip_points> rows{};
  for (std::int64_t point = 0; point < count; ++point) rows[point] = table_row(first + point);
  std::array<double, strip_points> values{};
  const auto gather = [&](int field) {
    fields_[field].gather(std::span(rows).first(count), values.data());
  };
  for (int axis = 0; axis < 2; ++axis) {
    gather(axis);
    for (std::int64_t point = 0; point < count; ++point) {
      positions[point][axis] = values[point] - survey_.bounds[axis].min;
    }
  }
  const std::size_t channels = field_of_.size();
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const Kind kind = recipe_.features[channel].kind;
    if (kind == Kind::centred) continue;
    gather(field_of_[channel]);
    const Bounds& bounds = survey_.bounds[field_of_[channel]];
    const double origin = kind == Kind::position || kind == Kind::scaled ? bounds.min : 0;
    const double range =
        kind == Kind::scaled ? bounds.extent() : (kind == Kind::colour ? colour_range_ : 1);
    for (std::int64_t point = 0; point < count; ++point) {
      features[point * channels + channel] = draw::scaled(values[point] - origin, range);
    }
  }
}

}  // namespace pointmill
