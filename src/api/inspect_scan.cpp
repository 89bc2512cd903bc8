#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "api/scan_access.h"
#include "pointmill/scan_report.h"
#include "recipe/object_recipe.h"
#include "scan/blocks.h"
#include "scan/colour.h"
#include "scan/frame.h"
#include "scan/framed_scan.h"
#include "scan/memory_plan.h"

namespace pointmill {
namespace {

constexpr double none = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// In one pass. Unlike a survey, it takes each field by itself.
std::vector<ScanReport::Field> describe_fields(const PointTable& table, ThreadPool& pool) {
  std::vector<ScanReport::Field> fields;
  fields.reserve(table.fields.size());
  for (const Field& field : table.fields) {
    fields.push_back({field.name, std::string(name_of(field.type)), none, none});
  }
  std::mutex mutex;
  for_each_block(
      pool, table.size, [&](std::int64_t /*block*/, std::int64_t begin, std::int64_t end) {
        std::vector<std::pair<double, double>> ranges(fields.size(), {infinity, -infinity});
        std::array<double, strip_points> values{};
        for (std::int64_t first = begin; first < end; first += strip_points) {
          const std::int64_t count = std::min(strip_points, end - first);
          for (std::size_t index = 0; index < fields.size(); ++index) {
            table.fields[index].gather(first, count, values.data());
            auto [least, most] = ranges[index];
            for (const double value : std::span(values).first(count)) {
              if (!std::isfinite(value)) continue;
              least = std::min(least, value);
              most = std::max(most, value);
            }
            ranges[index] = {least, most};
          }
        }
        table.release();
        const std::lock_guard lock(mutex);
        for (std::size_t index = 0; index < fields.size(); ++index) {
          if (ranges[index].first == infinity) continue;
          fields[index].min = std::fmin(fields[index].min, ranges[index].first);
          fields[index].max = std::fmax(fields[index].max, ranges[index].second);
        }
      });
  return fields;
}

/// Returns false if the scan would be refused, and makes the reason a warning.
bool try_recipe(const PointTable& table, const RecipeData& recipe, const FrameOptions& frame,
                ThreadPool& pool, ScanReport& report) {
  const auto warn = [&](const std::string& warning) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  };
  try {
    const FramedScan framed(table, recipe, frame, pool);
    report.notes = framed.notes();
    report.colour_range = framed.recipe().colour_range.value_or(none);
    std::ranges::for_each(framed.warnings(), warn);
    for (const TiledScan& part : framed.parts()) std::ranges::for_each(part.warnings(), warn);
    return true;
  } catch (const Error& error) {
    warn(error.what());
    return false;
  }
}

}  // namespace

ScanReport inspect_scan(const Scan& scan, const Recipe& recipe, const FrameOptions& frame) {
  const PointTable& table = detail::ScanAccess::data(scan);
  ThreadPool pool(table.threads);
  table.memory.require(2 * pass_bytes(table, pool.threads()),
                       fmt::format("inspect '{}'", table.name));
  RecipeData data = detail::ScanAccess::data(recipe);
  const Outline outline = outline_of(table, {}, pool);
  ScanReport report{.format = table.format,
                    .fields = describe_fields(table, pool),
                    .points = table.size,
                    .finite = outline.points,
                    .metres_per_unit = unit_of(table, data, frame),
                    .colour_range = none,
                    .notes = table.notes};
  for (int axis = 0; axis < 3; ++axis) {
    report.min[axis] = report.finite > 0 ? outline.box[axis].min : none;
    report.max[axis] = report.finite > 0 ? outline.box[axis].max : none;
  }
  report.density = density_of(outline) / (report.metres_per_unit * report.metres_per_unit);
  report.spacing = 1 / std::sqrt(report.density);

  if (is_for_objects(data) || try_recipe(table, data, frame, pool, report)) return report;
  // A fault in one of its fields should not hide what is wrong with its shape.
  std::erase_if(data.features, [](const Feature& feature) { return !feature.field.empty(); });
  data.colour_range.reset();
  try_recipe(table, data, frame, pool, report);
  return report;
}

}  // namespace pointmill
