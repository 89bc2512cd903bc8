#include "scan/objects/object_file.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/statistics.h"
#include "scan/colour.h"
#include "scan/frame.h"
#include "scan/objects/shape.h"
#include "scan/survey.h"

namespace pointmill {
namespace {

constexpr std::int64_t stretch = 1 << 16;

template <typename Visit>
void for_each_value(const PointTable& table, const Field& field, const Visit& visit) {
  std::vector<double> values(std::min(stretch, table.size));
  for (std::int64_t first = 0; first < table.size; first += stretch) {
    const std::int64_t count = std::min(stretch, table.size - first);
    field.gather(first, count, values.data());
    for (std::int64_t at = 0; at < count; ++at) {
      visit(static_cast<std::uint32_t>(first + at), values[at]);
    }
    table.release();
  }
}

std::vector<double> gathered(const Field& field, Points rows) {
  std::vector<double> values(rows.size());
  field.gather(rows, values.data());
  return values;
}

}  // namespace

ObjectFile::ObjectFile(const PointTable& table, const ObjectRecipe& recipe,
                       const FrameOptions& frame)
    : recipe_(recipe),
      settled_(recipe.base),
      view_(prepare(table, frame)),
      up_(frame.up),
      unit_(unit_of(table, recipe.base, frame) / recipe.base.expects.unit.value_or(1)),
      fields_(coordinates_of(view_)) {
  for (const Feature& feature : settled_.features) {
    if (feature.field.empty()) continue;
    const char* remedy =
        feature.kind == Feature::Kind::normal
            ? "export the scan with normals, or name its columns, as in --columns x,y,z,nx,ny,nz"
            : "--columns names columns, and --fill makes a field up";
    fields_.push_back(view_.require(
        feature.field, fmt::format("the recipe '{}' needs ({})", recipe.base.name, remedy)));
  }
  const Field* clouds = frame.split_by.empty() ? view_.find("cloud")
                                               : &view_.require(frame.split_by, "--split-by names");
  try {
    find_white(frame.colour_range);
    if (clouds != nullptr) split(*clouds);
  } catch (const Error& error) {
    fail("cannot label '{}': {}", table.name, error.what());
  }
  if (clouds == nullptr) {
    objects_.push_back({"", {{0, static_cast<std::uint32_t>(view_.size)}}, view_.size});
  }
  if (objects_.empty()) objects_.emplace_back();
}

PointTable ObjectFile::prepare(const PointTable& table, const FrameOptions& frame) {
  Stopwatch watch;
  const PointTable whole =
      with_normals_for(with_standard_normals(table), settled_, frame, warnings_);
  normal_seconds_ = watch.lap();
  return in_frame(whole, settled_, frame);
}

void ObjectFile::split(const Field& clouds) {
  std::map<double, Object> objects;
  Object* last = nullptr;
  double last_number = NAN;
  for_each_value(view_, clouds, [&](std::uint32_t row, double number) {
    if (std::isnan(number)) return;
    if (number != last_number) last = &objects[last_number = number];
    if (last->runs.empty() || last->runs.back()[1] != row) last->runs.push_back({row, row});
    ++last->runs.back()[1];
    ++last->points;
  });
  for (auto& [number, object] : objects) {
    if (number != std::floor(number) || std::abs(number) >= 0x1p53) {
      fail("its field '{}' tells objects apart, but {} is no whole number below 2^53", clouds.name,
           number);
    }
    object.suffix = fmt::format("/{}", static_cast<std::int64_t>(number));
    objects_.push_back(std::move(object));
  }
}

void ObjectFile::find_white(double stated) {
  std::vector<Field> channels;
  Bounds bounds;
  for (const Feature& feature : recipe_.base.features) {
    if (feature.kind != Feature::Kind::colour) continue;
    const Field& channel = channels.emplace_back(*view_.find(feature.field));
    for_each_value(view_, channel, [&](std::uint32_t /*row*/, double value) {
      if (std::isfinite(value)) bounds = joined(bounds, {value, value});
    });
  }
  if (bounds.min > bounds.max) return;
  std::vector<std::uint32_t> sample;
  for (std::int64_t row = 0; row < view_.size; row += view_.size / 4096 + 1) {
    const auto is_finite = [&](const Field& channel) { return std::isfinite(channel[row]); };
    if (std::ranges::all_of(channels, is_finite)) sample.push_back(static_cast<std::uint32_t>(row));
  }
  settled_.colour_range =
      find_colour_range(channels, sample, bounds, stated != 0 ? stated : recipe_.base.colour_range);
  if (channels.front().type == Scalar::uint8) return;
  view_.notes.push_back(
      fmt::format("its colour is taken to go from 0 to {}", *settled_.colour_range));
}

std::int64_t ObjectFile::most_rows(std::size_t object) const {
  return recipe_.points > 0 ? recipe_.points : objects_[object].points;
}

std::vector<std::uint32_t> ObjectFile::rows_of(std::size_t object) const {
  const std::int64_t points = objects_[object].points;
  if (points > stretch) {
    const std::int64_t features = std::ssize(recipe_.base.features) * most_rows(object);
    const std::int64_t grid = settled_.grid ? VoxelCloud::point_bytes(settled_) : 0;
    view_.memory.require(48 * points + 8 * features + grid * most_rows(object), "hold one object");
  }
  std::vector<std::uint32_t> rows;
  rows.reserve(points);
  for (const auto& [first, end] : objects_[object].runs) {
    for (std::uint32_t row = first; row < end; ++row) rows.push_back(row);
  }
  return rows;
}

std::vector<std::uint32_t> ObjectFile::finite_rows(std::size_t object) const {
  std::vector<std::uint32_t> rows = rows_of(object);
  for (const Field& field : fields_) {
    const std::vector<double> values = gathered(field, rows);
    std::size_t kept = 0;
    for (std::size_t at = 0; at < rows.size(); ++at) {
      if (std::isfinite(values[at])) rows[kept++] = rows[at];
    }
    rows.resize(kept);
    if (std::ssize(rows) > stretch) view_.release();
  }
  return rows;
}

ObjectCloud ObjectFile::describe(std::size_t object, std::uint64_t seed) const {
  Stopwatch watch;
  const std::vector<std::uint32_t> finite = finite_rows(object);
  if (finite.empty()) fail("it has no {}points", objects_[object].points > 0 ? "finite " : "");
  Coordinates all;
  for (int axis = 0; axis < 3; ++axis) all[axis] = gathered(fields_[axis], finite);
  std::vector<std::uint32_t> rows = sample_object(all, recipe_, seed);
  for (std::uint32_t& row : rows) row = finite[row];
  Coordinates sample;
  for (int axis = 0; axis < 3; ++axis) sample[axis] = gathered(fields_[axis], rows);

  ObjectCloud cloud{.points = std::ssize(rows)};
  cloud.origin = origin_of(recipe_.measures_sample ? sample : all, settled_.placement);
  if (recipe_.sample == ObjectRecipe::Sample::first && !spans(sample, all)) {
    cloud.warnings.push_back(fmt::format(
        "the first {} points cover only a part of the object; shuffle them, or use a recipe that "
        "samples at random",
        rows.size()));
  }
  settled_.grid ? write_voxels(rows, sample, cloud) : write_features(rows, sample, cloud);
  cloud.seconds.grid_sampling = watch.lap() - cloud.seconds.normals;
  return cloud;
}

void ObjectFile::write_voxels(Points rows, const Coordinates& sample, ObjectCloud& cloud) const {
  ThreadPool alone(1);  // Each object has a thread.
  const VoxelCloud voxels(view_, rows, sample, cloud.origin, settled_, alone);
  std::vector<std::uint32_t> all(voxels.groups().cells.size());
  std::iota(all.begin(), all.end(), 0);
  cloud.origin = voxels.append(all, 0, cloud.rows, alone);
  cloud.points = std::ssize(all);
  cloud.seconds = voxels.seconds();
  cloud.warnings.insert(cloud.warnings.end(), voxels.warnings().begin(), voxels.warnings().end());
}

void ObjectFile::write_features(Points rows, const Coordinates& sample, ObjectCloud& cloud) const {
  const std::size_t channels = settled_.features.size();
  const double white = settled_.colour_range.value_or(1);
  std::vector<float>& features = cloud.rows.features;
  features.resize(rows.size() * channels);
  for (std::size_t channel = 0, field = 3; const Feature& feature : recipe_.base.features) {
    const bool is_position = feature.field.empty();
    const std::vector<double> values =
        is_position ? sample[feature.axis] : gathered(fields_[field++], rows);
    const double origin = is_position ? cloud.origin.centre[feature.axis] : 0;
    const double range =
        is_position ? cloud.origin.scale : (feature.kind == Feature::Kind::colour ? white : 1);
    for (std::size_t at = 0; at < rows.size(); ++at) {
      features[at * channels + channel] = static_cast<float>((values[at] - origin) / range);
    }
    ++channel;
  }
}

void ObjectFile::map_back(const ObjectCloud& cloud, std::span<double> values) const {
  const auto& [centre, scale] = cloud.origin;
  for (const ObjectOutput& output : recipe_.outputs) {
    if (width_of(output.kind) == 3) {
      const std::array given{values[0], values[1], values[2]};
      for (int axis = 0; const Axis own : turn_for(up_)) {
        const double value = output.kind == ObjectOutput::Kind::position
                                 ? (given[axis] * scale + centre[axis]) / unit_
                                 : given[axis];
        values[index_of(own)] = value * sign_of(own);
        ++axis;
      }
    }
    values = values.subspan(width_of(output.kind));
  }
}

double ObjectFile::common_value(std::size_t object, const Field& field) const {
  double common = NAN;
  for (const double value : gathered(field, finite_rows(object))) {
    if (std::isnan(common)) common = value;
    if (value == common || std::isnan(value)) continue;
    fail(
        "an object of '{}' has both {} and {} as its {}; name the truth with --truth folder or "
        "--targets FILE",
        view_.name, common, value, field.name);
  }
  return common;
}

}  // namespace pointmill
