#include "scan/voxels/voxel_cloud.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/large_vector.h"
#include "base/statistics.h"
#include "recipe/object_recipe.h"
#include "scan/blocks.h"

namespace pointmill {
namespace {

bool is_estimated(const Feature& feature) {
  return feature.kind == Feature::Kind::normal && feature.field.empty();
}

}  // namespace

VoxelCloud::VoxelCloud(const PointTable& table, Points rows, const Coordinates& points,
                       const Origin& origin, const RecipeData& recipe, ThreadPool& pool)
    : table_(table), rows_(rows), recipe_(recipe), origin_(origin) {
  Stopwatch watch;
  positions_ = large_vector<float>(rows.size() * 3);
  std::vector<float> reaches(count_blocks(std::ssize(rows)));
  const auto place = [&](std::int64_t block, std::int64_t first, std::int64_t last) {
    float reach = 0;
    for (std::int64_t point = first; point < last; ++point) {
      for (int axis = 0; axis < 3; ++axis) {
        float& position = positions_[point * 3 + axis];
        position = static_cast<float>((points[axis][point] - origin.centre[axis]) / origin.scale);
        reach = std::max(reach, std::abs(position));
      }
    }
    reaches[block] = reach;
  };
  for_each_block(pool, std::ssize(rows), place);
  check_reach(std::ranges::max(reaches));
  groups_ = group_by_voxel<float>(positions_, recipe.grid->size, pool);
  check_grid();
  check_intensity();
  seconds_.grid_sampling = watch.lap();
  if (std::ranges::none_of(recipe.features, is_estimated)) return;
  std::vector<float> kept(groups_.cells.size() * 3);
  for (std::size_t voxel = 0; voxel < groups_.cells.size(); ++voxel) {
    std::copy_n(&positions_[groups_.point(voxel, 0) * 3UL], 3, &kept[voxel * 3]);
  }
  normals_ = estimate_normals(kept, !is_for_objects(recipe), pool);
  seconds_.normals = watch.lap();
}

std::int64_t VoxelCloud::point_bytes(const RecipeData& recipe) {
  return std::ranges::any_of(recipe.features, is_estimated) ? 120 : 96;
}

/// Positions are float32, as in training.
void VoxelCloud::check_reach(float reach) const {
  if (reach - std::nextafter(reach, 0.0F) <= recipe_.grid->size / 4) return;
  fail(
      "its points lie up to {:.3g} from the recipe's centre, which is too far for a grid of {}; "
      "remove stray points (--trim does for rooms), and check --units and the recipe's centre",
      reach, recipe_.grid->size);
}

bool VoxelCloud::is_alone(const GridCell& cell) const {
  constexpr int reach = 6;
  for (std::int64_t x = cell[0] - reach; x <= cell[0] + reach; ++x) {
    for (std::int64_t y = cell[1] - reach; y <= cell[1] + reach; ++y) {
      auto other = std::ranges::lower_bound(groups_.cells, GridCell{x, y, cell[2] - reach});
      if (other != groups_.cells.end() && *other == cell) ++other;
      if (other != groups_.cells.end() && *other <= GridCell{x, y, cell[2] + reach}) return false;
    }
  }
  return true;
}

/// A grid in the wrong unit gives labels that look like any others.
void VoxelCloud::check_grid() {
  const std::size_t voxels = groups_.cells.size();
  const double size = recipe_.grid->size;
  const auto warn = [&](const std::string& fault) {
    warnings_.push_back(fault + "; check --units, and the recipe's scale and grid.size");
  };
  if (voxels < 64 && rows_.size() > 32 * voxels) {
    return warn(fmt::format("all its points fall into under 64 voxels of the grid of {}", size));
  }
  if (voxels < 64) return;
  int with_neighbours = 0;
  for (std::size_t probe = 0; probe < 32 && with_neighbours < 8; ++probe) {
    with_neighbours += is_alone(groups_.cells[(2 * probe + 1) * voxels / 64]) ? 0 : 1;
  }
  if (with_neighbours < 8) {
    warn(fmt::format("on the grid of {}, most of its voxels have no other within 6 cells", size));
  }
}

void VoxelCloud::check_intensity() {
  for (const Feature& feature : recipe_.features) {
    if (feature.field != "intensity" && feature.field != "strength") continue;
    const Field& field = *table_.find(feature.field);
    double most = 0;
    for (std::size_t at = 0; at < rows_.size(); at += rows_.size() / 256 + 1) {
      most = std::max(most, field[rows_[at]] / feature.divisor);
    }
    if (most <= 2) continue;
    warnings_.push_back(fmt::format(
        "the model gets an {0} far above 1; if it learnt from 0 to 1, write the feature as in "
        "\"field:{0}/255\"",
        feature.field));
  }
}

void VoxelCloud::write_cells(std::span<const std::uint32_t> voxels, float* cells) const {
  GridCell lowest = groups_.cells[voxels[0]];
  GridCell highest = lowest;
  for (const std::uint32_t voxel : voxels) {
    for (int axis = 0; axis < 3; ++axis) {
      lowest[axis] = std::min(lowest[axis], groups_.cells[voxel][axis]);
      highest[axis] = std::max(highest[axis], groups_.cells[voxel][axis]);
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (highest[axis] - lowest[axis] <= highest_model_cell) continue;
    fail(
        "it spans {} cells of the grid of {} in {}, and the model takes {}; check --units and the "
        "recipe's grid.size, or remove stray points",
        highest[axis] - lowest[axis] + 1, recipe_.grid->size, "xyz"[axis], highest_model_cell + 1);
  }
  for (const std::uint32_t voxel : voxels) {
    for (int axis = 0; axis < 3; ++axis) {
      *cells++ = static_cast<float>(groups_.cells[voxel][axis] - lowest[axis]);
    }
  }
}

Origin VoxelCloud::append(std::span<const std::uint32_t> voxels, std::uint32_t turn,
                          VoxelRows& batch, ThreadPool& pool) const {
  const std::size_t channels = recipe_.features.size();
  const auto grow = [&](std::vector<float>& values, std::size_t width) {
    values.resize(values.size() + voxels.size() * width);
    return &values[values.size() - voxels.size() * width];
  };
  write_cells(voxels, grow(batch.cells, 3));
  float* features = grow(batch.features, channels);

  // An object's result may be a position, even if its features have none.
  const bool needs_positions =
      is_for_objects(recipe_) ||
      std::ranges::count(recipe_.features, Feature::Kind::position, &Feature::kind) > 0;
  Coordinates kept;
  Origin own;
  if (needs_positions) {
    for (std::vector<double>& values : kept) values.resize(voxels.size());
    for_each_strip(pool, std::ssize(voxels), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t at = first; at < last; ++at) {
        const float* position = &positions_[groups_.point(voxels[at], turn) * 3UL];
        for (int axis = 0; axis < 3; ++axis) kept[axis][at] = position[axis];
      }
    });
    own = origin_of(kept, recipe_.grid->placement);
  }

  std::vector<const Field*> fields;
  fields.reserve(channels);
  for (const Feature& feature : recipe_.features) {
    fields.push_back(feature.field.empty() ? nullptr : table_.find(feature.field));
  }
  for_each_strip(pool, std::ssize(voxels), [&](std::int64_t first, std::int64_t last) {
    std::array<std::uint32_t, strip_points> rows{};
    std::array<double, strip_points> values{};
    for (std::int64_t at = first; at < last; ++at) {
      rows[at - first] = rows_[groups_.point(voxels[at], turn)];
    }
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const Feature& feature = recipe_.features[channel];
      const int axis = feature.axis;
      const auto fill = [&](const auto& value_at) {
        for (std::int64_t at = first; at < last; ++at) {
          features[at * channels + channel] = static_cast<float>(value_at(at));
        }
      };
      if (feature.kind == Feature::Kind::position) {
        fill([&](std::int64_t at) { return (kept[axis][at] - own.centre[axis]) / own.scale; });
      } else if (is_estimated(feature)) {
        fill([&](std::int64_t at) { return normals_[voxels[at]][axis]; });
      } else {
        fields[channel]->gather(std::span(rows).first(last - first), values.data());
        const bool is_colour = feature.kind == Feature::Kind::colour;
        const double black = is_colour ? recipe_.colour[0] : 0;
        const double factor = is_colour
                                  ? (recipe_.colour[1] - black) / recipe_.colour_range.value_or(255)
                                  : 1 / feature.divisor;
        fill([&](std::int64_t at) { return values[at - first] * factor + black; });
      }
    }
  });
  for (int axis = 0; axis < 3; ++axis) {
    own.centre[axis] = origin_.centre[axis] + own.centre[axis] * origin_.scale;
  }
  own.scale *= origin_.scale;
  return own;
}

}  // namespace pointmill
