#include "scan/tiled_scan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "base/fail.h"
#include "base/large_vector.h"
#include "scan/blocks.h"

namespace pointmill {

using Kind = Feature::Kind;

TiledScan::TiledScan(const PointTable& table, const RecipeData& recipe, ThreadPool& pool,
                     const Survey& known)
    : table_(table), recipe_(recipe) {
  find_fields();
  const bool is_known = std::ranges::equal(known.names, fields_, {}, {}, &Field::name);
  survey_ = is_known ? known : survey_fields(fields_, table, pool);
  finite_ = list_rows(survey_, fields_, table, pool);
  if (table.size == 0) warnings_.emplace_back("it has no points");
  if (const std::int64_t lost = table.size - std::ssize(finite_.rows); lost > 0) {
    warnings_.push_back(
        fmt::format("{} of its {} points are not finite, and get no prediction", lost, table.size));
  }
  if (finite_.rows.empty()) return;
  try {
    scale_readings();
    check_coordinates();
    recipe.grid ? sample_grid(pool) : lay_out_axes();
  } catch (const Error& error) {
    refuse(error.what());
  }
}

void TiledScan::find_fields() {
  fields_ = coordinates_of(table_);
  const std::string purpose = fmt::format("the recipe '{}' needs", recipe_.name);
  for (const Feature& feature : recipe_.features) {
    const bool named = !feature.field.empty();
    readings_.push_back({named ? static_cast<int>(fields_.size()) : feature.axis, 0, 1});
    if (named) fields_.push_back(table_.require(feature.field, purpose));
    centred_axes_.push_back(feature.kind == Kind::centred ? feature.axis : -1);
  }
}

void TiledScan::scale_readings() {
  for (std::size_t channel = 0; channel < readings_.size(); ++channel) {
    const Kind kind = recipe_.features[channel].kind;
    draw::Reading& reading = readings_[channel];
    const Bounds& bounds = survey_.bounds[reading.field];
    if (kind == Kind::position || kind == Kind::scaled) reading.origin = bounds.min;
    if (kind == Kind::scaled) reading.range = bounds.extent();
    if (kind == Kind::colour) reading.range = recipe_.colour_range.value_or(255);
  }
}

void TiledScan::check_coordinates() {
  for (int axis = 0; axis < 3; ++axis) {
    const Bounds& bounds = survey_.bounds[axis];
    if (bounds.extent() > std::numeric_limits<float>::max()) {
      fail("it spans {:.3g} in {}; --trim leaves stray points out", bounds.extent(), "xyz"[axis]);
    }
  }
}

void TiledScan::lay_out_axes() {
  constexpr double max_windows = 1 << 30;
  const Tiling& tiling = recipe_.tiling;
  for (int axis = 0; axis < 2; ++axis) {
    const double extent = survey_.bounds[axis].extent();
    const double count = std::max(1.0, std::ceil((extent - tiling.window) / tiling.stride) + 1);
    if (count > max_windows) fail("it spans {:.3g} in {}; {}", extent, "xy"[axis], remedy_for_size);
    axes_[axis] = {survey_.bounds[axis].min, extent, tiling.window, tiling.stride, tiling.margin,
                   static_cast<int>(count)};
  }
}

void TiledScan::sample_grid(ThreadPool& pool) {
  table_.memory.require(std::ssize(rows()) * VoxelCloud::point_bytes(recipe_),
                        "hold all its points on a grid");
  Coordinates points;
  pool.for_each(3, [&](std::int64_t axis, int /*thread*/) {
    points[axis] = large_vector<double>(rows().size());
  });
  for_each_block(
      pool, std::ssize(rows()), [&](std::int64_t, std::int64_t first, std::int64_t last) {
        for (int axis = 0; axis < 3; ++axis) {
          fields_[axis].gather(rows().subspan(first, last - first), &points[axis][first]);
        }
        table_.release();
      });
  voxels_.emplace(table_, rows(), points, origin_of(points, recipe_.placement), recipe_, pool);
  warnings_.insert(warnings_.end(), voxels_->warnings().begin(), voxels_->warnings().end());
}

Position TiledScan::centre_of(const Window& window) const {
  return {draw::window_centre(axes_[0], window.column), draw::window_centre(axes_[1], window.row)};
}

LabelStore TiledScan::blank_labels(const LabelOptions& options) const {
  return {table_.size, recipe_.classes.size(), options, table_.memory};
}

std::vector<std::string> TiledScan::check_windows(std::span<const Window> windows) const {
  const auto count = static_cast<double>(windows.size());
  double mean = 0;
  for (const Window& window : windows) mean += static_cast<double>(window.size) / count;
  const double chunk = recipe_.tiling.chunk;
  // Millimetres read as metres leave every point alone in its windows.
  if (count > 100 && mean < chunk / 256) {
    const std::string sparse = fmt::format(
        "it spans {:.4g} by {:.4g}, and a window of {} holds {:.1f} points on average where the "
        "model expects {}; check --units",
        axes_[0].extent, axes_[1].extent, recipe_.tiling.window, mean, chunk);
    if (count > 10'000 && mean < 2) refuse(sparse);
    return {sparse};
  }
  return {};
}

void TiledScan::refuse(const std::string& reason) const {
  fail("cannot label '{}': {}", table_.name, reason);
}

}  // namespace pointmill
