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

void add_fields(const Layout& layout, PointTable& table) {
  std::set<std::string> names;
  const auto add = [&](const std::vector<Dimension>& dimensions) {
    for (Dimension dimension : dimensions) {
      // Extra bytes may repeat a name.
      if (names.contains(dimension.name)) dimension.name += fmt::format("_at_{}", dimension.at);
      names.insert(dimension.name);
      table.fields.push_back(field_of(dimension, layout));
    }
  };
  add(standard_dimensions(layout.format, layout.header));
  for (const Attribute& attribute : layout.attributes) add(attribute.dimensions());
  for (const Attribute& attribute :
       undescribed_attributes(layout.attributes, layout.format, layout.record_size)) {
    add(attribute.dimensions());
  }
  if (layout.false_attributes) {
    table.notes.emplace_back("it describes extra bytes that its points lack, which are left out");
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
