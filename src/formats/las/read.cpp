#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "formats/las/las.h"
#include "formats/las/laz.h"
#include "formats/las/units.h"

namespace pointmill {
namespace las {
namespace {

Field field_of(const Dimension& dimension, const Layout& layout) {
  const char* data = layout.records + (layout.count > 0 ? dimension.at : 0);
  const std::size_t stride = layout.record_size;
  if (dimension.bits > 0) {
    const auto derive = [data, stride, shift = dimension.shift, mask = (1 << dimension.bits) - 1](
                            Points points, char* numbers) {
      for (const std::uint32_t point : points) {
        *numbers++ = static_cast<char>(data[point * stride] >> shift & mask);
      }
    };
    return {.name = dimension.name, .type = dimension.type, .derive = derive};
  }
  Field stored{dimension.name, dimension.type, data, stride};
  const bool is_coordinate = dimension.at < 12;
  if (!dimension.scaled() && !is_coordinate) return stored;
  return scaled_field(dimension.name, stored, dimension.scale, dimension.offset);
}

bool is_no_data(const Dimension& dimension, const char* record) {
  return with_type(dimension.type, [&]<typename T>(T /*zero*/) {
    const auto number = load_unaligned<T>(record + dimension.at);
    if constexpr (std::is_floating_point_v<T>) {
      return number == static_cast<T>(std::bit_cast<double>(dimension.no_data.value_or(0)));
    } else if constexpr (std::is_integral_v<T>) {
      using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
      return static_cast<std::uint64_t>(Wide{number}) == dimension.no_data;
    }
    return false;
  });
}

/// Whether a double would round one of its numbers.
bool has_wide_integers(const Field& field, const PointTable& table) {
  const auto derive = [&](Points points, char* marks) {
    for (const std::uint32_t point : points) *marks++ = std::abs(field[point]) >= 0x1p53 ? 1 : 0;
  };
  return table.count_marked({.type = Scalar::uint8, .derive = derive}) > 0;
}

/// NaN in place of `no_data`. A field in which no point has that keeps its type.
Field with_gaps(const Field& field, const Dimension& dimension, const Layout& layout,
                PointTable& table) {
  const auto derive = [dimension, records = layout.records, size = layout.record_size](
                          Points points, char* marks) {
    for (const std::size_t point : points)
      *marks++ = is_no_data(dimension, records + point * size) ? 1 : 0;
  };
  const Field gaps{.type = Scalar::uint8, .derive = derive};
  const std::int64_t count = table.count_marked(gaps);
  if (count == 0) return field;
  const Field masked = masked_field(field, gaps);
  const bool rounds =
      is_integer(field.type) && size_of(field.type) == 8 && has_wide_integers(masked, table);
  table.notes.push_back(fmt::format(
      "{} of its points have no data in '{}', and {}", count, field.name,
      rounds ? "keep the number that says so, as a double would round the others" : "get NaN"));
  return rounds ? field : masked;
}

/// The flags stay, as zeros, so that every version has the same fields.
void take_whole_class_byte(const Layout& layout, PointTable& table) {
  const auto zeros = [](Points points, char* numbers) { std::fill_n(numbers, points.size(), 0); };
  for (Field& field : table.fields) {
    if (field.name == "classification") field = field_of({field.name, field.type, 15}, layout);
    if (std::ranges::count(class_flags, field.name) > 0) field.derive = zeros;
  }
}

void add_fields(const Layout& layout, PointTable& table) {
  std::set<std::string> names;
  const auto add = [&](const std::vector<Dimension>& dimensions) {
    for (Dimension dimension : dimensions) {
      // Extra bytes may repeat a name.
      if (names.contains(dimension.name)) dimension.name += fmt::format("_at_{}", dimension.at);
      names.insert(dimension.name);
      const Field field = field_of(dimension, layout);
      table.fields.push_back(dimension.no_data ? with_gaps(field, dimension, layout, table)
                                               : field);
    }
  };
  add(standard_dimensions(layout.format, layout.header));
  if (layout.lacks_class_flags()) take_whole_class_byte(layout, table);
  for (const Attribute& attribute : layout.attributes) add(attribute.dimensions());
  for (const Attribute& attribute :
       undescribed_attributes(layout.attributes, layout.format, layout.record_size)) {
    add(attribute.dimensions());
  }
  if (layout.false_attributes) {
    table.notes.emplace_back(
        "its description of the extra bytes does not fit its points, so they are read as "
        "undocumented");
  }
}

void add_units(const Layout& layout, PointTable& table) {
  const Units units = units_of(layout);
  table.metres_per_unit = units.horizontal;
  if (units.degrees) {
    table.unlike_axes =
        "its x and y are longitude and latitude; project it first, with PDAL's "
        "filters.reprojection for example";
  } else if (units.horizontal > 0 && units.vertical > 0 &&
             std::abs(units.vertical / units.horizontal - 1) > 1e-3) {
    table.unlike_axes = fmt::format(
        "its reference system gives x and y units of {:.4g} m, and z of {:.4g} m; give them one "
        "unit first, "
        "with PDAL's filters.reprojection for example",
        units.horizontal, units.vertical);
  }
}

}  // namespace
}  // namespace las

bool is_las(std::string_view file) { return file.starts_with(las::magic); }

PointTable read_las(const ScanInput& input) {
  if (!is_las(input.bytes)) fail("it does not start with 'LASF', as LAS and LAZ files do");
  const auto layout = std::make_shared<las::Layout>(las::parse_layout(input.bytes));
  PointTable table;
  table.size = layout->count;
  const char* packing = layout->find("copc", 1) != nullptr ? "COPC" : "LAZ";
  table.format = fmt::format("{} 1.{}, point format {}", layout->compressed ? packing : "LAS",
                             layout->minor_version, layout->format);
  layout->records =
      layout->compressed ? las::decompress(input.bytes, *layout, table) : layout->points.data();
  las::add_fields(*layout, table);
  las::add_units(*layout, table);
  if (layout->find("LASF_Projection", 2112) != nullptr ||
      layout->find("LASF_Projection", 34735) != nullptr) {
    table.extras.push_back({"coordinate reference system", "LAS or LAZ"});
  }
  if (!layout->waveform.empty()) table.extras.push_back({"waveforms", "LAS or LAZ"});
  table.las = layout;
  return table;
}

}  // namespace pointmill
