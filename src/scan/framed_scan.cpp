#include "scan/framed_scan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/statistics.h"
#include "recipe/grid_recipe.h"
#include "recipe/object_recipe.h"
#include "recipe/units.h"
#include "scan/blocks.h"
#include "scan/colour.h"
#include "scan/frame.h"
#include "scan/label_store.h"
#include "scan/scene/checks.h"
#include "scan/scene/parts.h"
#include "scan/stored_blocks.h"

namespace pointmill {
namespace {

// A building in the wrong unit would have the same warning for each of its rooms.
constexpr std::size_t most_warnings = 12;

void add(std::vector<std::string>& list, const std::vector<std::string>& more,
         const std::string& prefix = "") {
  for (const std::string& text : more) list.push_back(prefix + text);
}

void shorten(std::vector<std::string>& warnings) {
  if (warnings.size() <= most_warnings + 1) return;
  warnings[most_warnings] = fmt::format("there are {} more", warnings.size() - most_warnings);
  warnings.resize(most_warnings + 1);
}

/// Requires all the fields that the recipe reads, and returns those of colour.
std::vector<Field> require_features(const PointTable& table, const RecipeData& recipe) {
  std::vector<Field> colours;
  for (const Feature& feature : recipe.features) {
    if (feature.field.empty()) continue;
    const bool is_colour = feature.kind == Feature::Kind::colour;
    const std::string fill = is_colour ? "colour=128" : feature.field + "=VALUE";
    const Field& field = table.require(
        feature.field,
        fmt::format("the recipe '{}' needs (--fill {} makes it up, at a cost in accuracy)",
                    recipe.name, fill));
    if (is_colour) colours.push_back(field);
  }
  return colours;
}

}  // namespace

FramedScan::FramedScan(const PointTable& table, RecipeData recipe, const FrameOptions& options,
                       ThreadPool& pool)
    : recipe_(std::move(recipe)),
      warnings_(recipe_.warnings),
      view_(prepare(table, options)),
      notes_(view_.notes) {
  Stopwatch watch;
  const std::vector<Field> colours = require_features(view_, recipe_);
  const Outline outline = outline_of(view_, colours, pool);
  try {
    if (outline.points > 0 && !colours.empty()) settle_colour(view_, colours, outline, options);
    if (has_stored_blocks(table)) {
      if (recipe_.grid) fail("it holds thinned blocks of rooms; a voxel model needs the rooms");
      take_blocks(options, pool);
    } else {
      state_frame(table, options, !colours.empty());
      take_scene(table, outline, options, pool);
    }
  } catch (const Error& error) {
    fail("cannot label '{}': {}", table.name, error.what());
  }
  if (recipe_.grid) add(notes_, state_grid_recipe(recipe_));
  seconds_.reading = watch.lap();
  const Survey known = is_whole() && !has_stored_blocks(table) ? outline.survey : Survey();
  for (const PointTable& part : tables_) {
    const std::optional<VoxelCloud>& voxels =
        parts_.emplace_back(part, recipe_, pool, known).voxels();
    if (!voxels) continue;
    seconds_.grid_sampling +=
        watch.lap() - voxels->seconds().grid_sampling - voxels->seconds().normals;
  }
}

PointTable FramedScan::prepare(const PointTable& table, const FrameOptions& options) {
  require_whole(recipe_);
  if (is_for_objects(recipe_)) {
    fail("the recipe '{}' is for whole objects, so it cannot label points", recipe_.name);
  }
  Stopwatch watch;
  const PointTable whole = with_normals_for(table, recipe_, options, warnings_);
  seconds_.normals = watch.lap();
  return in_frame(whole, recipe_, options);
}

void FramedScan::take_scene(const PointTable& table, const Outline& outline, FrameOptions options,
                            ThreadPool& pool) {
  if (!table.unlike_axes.empty() && options.metres_per_unit == 0) {
    fail("{}; if the file is wrong about that, pass --units", table.unlike_axes);
  }
  if (table.cloud_size > 0 && options.split_by.empty()) options.split_by = "cloud";
  check_precision(table, outline, options);
  const std::optional<Misfit> misfit =
      check_frame(outline, recipe_, unit_of(table, recipe_, options), options.up);
  // Who names the unit may know better.
  if (misfit && misfit->hopeless && options.metres_per_unit == 0) fail("{}", misfit->message);
  if (misfit) warnings_.push_back(misfit->message);

  tables_ = split_scan(view_, recipe_, options, pool);
  if (!is_whole()) state_parts();
  for (std::size_t part = 0; !misfit && part < tables_.size(); ++part) {
    const PointTable& own = tables_[part];
    add(warnings_, check_extent(own, is_whole() ? outline : outline_of(own, {}, pool), recipe_),
        prefix_of(part));
  }
  shorten(warnings_);
}

void FramedScan::take_blocks(const FrameOptions& options, ThreadPool& pool) {
  if (options.metres_per_unit != 0 || options.up != Axis::z) {
    fail("it holds blocks of rooms with their features already made; leave out --units and --up");
  }
  tables_ = split_scan(view_, recipe_, {.split_by = "cloud"}, pool);
  std::int64_t points = 1;
  for (const PointTable& block : tables_) points = std::max(points, block.size);
  recipe_ = recipe_for_blocks(recipe_, points);
  notes_.push_back(fmt::format(
      "it holds {} blocks of rooms; the model sees each once, with the features as stored",
      tables_.size()));
}

void FramedScan::settle_colour(const PointTable& table, std::span<const Field> colours,
                               const Outline& outline, const FrameOptions& options) {
  if (options.colour_range != 0) recipe_.colour_range = options.colour_range;
  const double white =
      find_colour_range(colours, outline.rows, outline.colour, recipe_.colour_range);
  recipe_.colour_range = white;
  if (outline.colour.max < white / 16) {
    warnings_.push_back(
        fmt::format("its colour reaches only {:.6g} of {}, so the model sees it as black; if white "
                    "is less than that, pass --colour-range",
                    outline.colour.max, white));
  } else if (is_nearly_all_below(table, colours, outline.rows, white / 16)) {
    warnings_.push_back(fmt::format(
        "nearly all its colour is below {:.6g} of {}, so the model sees it as black; if "
        "a few points are out of range, remove those, and pass --colour-range",
        white / 16, white));
  }
}

void FramedScan::state_frame(const PointTable& table, const FrameOptions& options,
                             bool has_colour) {
  std::string unit = "the recipe's units";
  if (recipe_.expects.unit || options.metres_per_unit > 0) {
    unit = unit_name(unit_of(table, recipe_, options));
    if (options.metres_per_unit == 0 && table.metres_per_unit > 0) unit += ", as the file says";
  }
  std::string& note = notes_.emplace_back(
      fmt::format("it is taken to be in {}, with {} up", unit, to_string(options.up)));
  if (has_colour && recipe_.colour_range) {
    note += fmt::format(" and colour from 0 to {}", *recipe_.colour_range);
  }
}

void FramedScan::check_precision(const PointTable& table, const Outline& outline,
                                 const FrameOptions& options) {
  if (outline.sample.empty()) return;
  const std::vector<Field> stored = coordinates_of(table);
  const double scale = unit_of(table, recipe_, options) / recipe_.expects.unit.value_or(1);
  const Spot& typical = outline.sample[outline.sample.size() / 2];
  for (int axis = 0; axis < 3; ++axis) {
    const Field& field = stored[index_of(turn_for(options.up)[axis])];
    if (field.type != Scalar::float32) continue;
    const auto value = static_cast<float>(std::abs(typical[axis]) / scale);
    const float step = value - std::nextafter(value, 0.0F);
    if (step * scale <= recipe_.tiling.window / 100) continue;
    warnings_.push_back(fmt::format(
        "as float32, its {} moves in steps of {:.3g}; export it with doubles", field.name, step));
  }
}

void FramedScan::state_parts() {
  std::int64_t lost = view_.size;
  for (const PointTable& part : tables_) lost -= part.size;
  if (tables_.size() > 1)
    notes_.push_back(fmt::format("it is split into {} parts", tables_.size()));
  if (lost == 0) return;
  // Losing every point is not what anyone asks for.
  (tables_.empty() ? warnings_ : notes_)
      .push_back(fmt::format("{} of its {} points are strays or not finite, and get no prediction",
                             lost, view_.size));
}

std::string FramedScan::prefix_of(std::size_t part) const {
  if (tables_.size() == 1) return "";
  return fmt::format("part {}, with point {}: ", part + 1, tables_[part].file_row(0));
}

Labels FramedScan::label(const LabelPart& label_part, const LabelOptions& options) const {
  if (options.fragments && !recipe_.grid) {
    fail("--fragments is for voxel models, and the recipe '{}' has no grid", recipe_.name);
  }
  std::vector<std::string> warnings = warnings_;
  Labels labels;
  if (is_whole()) {
    labels = label_part(parts_.front(), options);
    add(warnings, labels.warnings);
  } else {
    labels = label_parts(label_part, options, warnings);
  }
  labels.notes.insert(labels.notes.begin(), notes_.begin(), notes_.end());
  if (recipe_.grid) labels.seconds = labels.seconds.value_or(StepSeconds()) += seconds_;
  shorten(warnings);
  labels.warnings = std::move(warnings);
  return labels;
}

Labels FramedScan::label_parts(const LabelPart& label_part, const LabelOptions& options,
                               std::vector<std::string>& warnings) const {
  const LabelStore store(view_.size, recipe_.classes.size(), options, view_.memory);
  double total = 0;
  for (const PointTable& table : tables_) total += static_cast<double>(table.size);
  double done = 0;
  std::vector<std::string> notes;
  StepSeconds seconds;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    const PointTable& table = tables_[part];
    const auto size = static_cast<double>(table.size);
    LabelOptions own = options;
    if (options.progress) {
      own.progress = [&](double share) { options.progress((done + share * size) / total); };
    }
    const Labels labels = label_part(parts_[part], own);
    for (std::int64_t point = 0; point < table.size; ++point) {
      store.copy(table.file_row(point), labels, point);
      if (point % block_points == 0) table.release();
    }
    add(warnings, labels.warnings, prefix_of(part));
    if (recipe_.grid) add(notes, labels.notes, prefix_of(part));
    if (notes.empty()) notes = labels.notes;
    seconds += labels.seconds.value_or(StepSeconds());
    done += size;
  }
  Labels labels = store.labels();
  shorten(notes);
  labels.notes = std::move(notes);
  if (recipe_.grid) labels.seconds = seconds;
  return labels;
}

}  // namespace pointmill
