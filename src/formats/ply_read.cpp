#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "formats/ply.h"
#include "formats/ply_rows.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

std::string_view to_little_endian(PlyElement element, std::string_view rows, PointTable& table) {
  const std::span<char> room = table.allocate(rows.size() + 1);
  constexpr std::int64_t at_once = 1 << 16;
  std::int64_t left = element.rows;
  for (std::size_t done = 0; done < rows.size(); left -= at_once, table.release()) {
    element.rows = std::min(left, at_once);
    const std::string_view some = take_rows(element, rows.substr(done), true);
    swap_rows(element, room.subspan(done, some.copy(&room[done], some.size())), true);
    done += some.size();
  }
  return {room.data(), rows.size()};
}

void read_rows(TextLines lines, PlyLayout& layout, PointTable& table) {
  const bool ascii = layout.header.encoding == PlyEncoding::ascii;
  const bool big_endian = layout.header.encoding == PlyEncoding::binary_big_endian;
  std::string_view rest = lines.rest();
  for (const PlyElement& element : layout.header.elements) {
    if (ascii) {
      layout.rows.push_back(parse_ascii_rows(element, lines, table));
      rest = lines.rest();
      continue;
    }
    layout.rows.push_back(take_rows(element, rest, big_endian));
    rest.remove_prefix(layout.rows.back().size());
    if (big_endian) layout.rows.back() = to_little_endian(element, layout.rows.back(), table);
  }
  // More data than promised means lost points, or types that are not those in the header.
  if (rest.find_first_not_of(" \t\r\n") != std::string_view::npos) {
    fail("{} bytes follow the rows that the header promises; correct its counts or types",
         rest.size());
  }
}

void find_fields(PlyLayout& layout, PointTable& table) {
  const PlyElement& vertex = layout.header.elements[layout.vertex];
  std::string_view rows = layout.rows[layout.vertex];
  std::size_t stride = 0;
  for (const PlyProperty& property : vertex.properties) {
    if (!property.length_type) stride += size_of(property.type);
  }
  if (!vertex.row_size()) {  // Fields need a constant stride, so the lists move out.
    const std::span<char> numbers = table.allocate(vertex.rows * stride + 1);
    std::size_t used = 0;
    walk_rows(vertex, rows, false, [&](std::size_t index, std::string_view value) {
      const PlyProperty& property = vertex.properties[index];
      if (property.length_type) return layout.lists[property.name].push_back(value);
      used += value.copy(&numbers[used], value.size());
    });
    rows = {numbers.data(), used};
  }
  table.size = vertex.rows;
  for (std::size_t offset = 0; const PlyProperty& property : vertex.properties) {
    if (property.length_type) continue;
    table.fields.push_back({property.name, property.type, rows.data() + offset, stride});
    if (!rows.empty()) offset += size_of(property.type);
  }
}

void list_extras(const PlyLayout& layout, PointTable& table) {
  const auto add = [&](std::string what) {
    table.extras.push_back({std::move(what), std::string(ply_format)});
  };
  for (const auto& [name, rows] : layout.lists) add(fmt::format("list '{}'", name));
  for (const auto& [name, rows, properties] : layout.header.elements) {
    if (rows == 0 || name == "vertex") continue;
    add(name == "face" ? "faces" : fmt::format("element '{}'", name));
  }
}

void walk_ply_faces(const PlyLayout& layout,
                    const std::function<void(std::span<const std::int64_t>)>& visit) {
  const auto& elements = layout.header.elements;
  const auto faces = std::ranges::find(elements, "face", &PlyElement::name);
  if (faces == elements.end()) return;
  std::vector<std::int64_t> corners;
  walk_rows(*faces, layout.rows[faces - elements.begin()], false,
            [&](std::size_t index, std::string_view list) {
              const auto& [name, type, length_type] = faces->properties[index];
              if (!length_type || (name != "vertex_indices" && name != "vertex_index")) return;
              corners.clear();
              for (std::size_t at = size_of(*length_type); at < list.size(); at += size_of(type)) {
                corners.push_back(std::llround(load_number(type, &list[at])));
              }
              visit(corners);
            });
}

PointTable read_body(const TextLines& lines, PlyHeader header, std::size_t vertex) {
  PointTable table;
  table.format = fmt::format("PLY, {}", name_of(header.encoding));
  PlyLayout layout{std::move(header), vertex};
  read_rows(lines, layout, table);
  find_fields(layout, table);
  list_extras(layout, table);
  table.ply = std::make_shared<const PlyLayout>(std::move(layout));
  table.walk_faces = [own = table.ply](const auto& visit) { walk_ply_faces(*own, visit); };
  return table;
}

bool widen_large_coordinates(const PointTable& table, PlyElement& vertex) {
  bool widened = false;
  for (const char* axis : {"x", "y", "z"}) {
    const Field* field = table.find(axis);
    if (field == nullptr || field->type != Scalar::float32) continue;
    for (std::int64_t point = 0; point < table.size; ++point) {
      if (point % (1 << 18) == 0) table.release();
      const double value = (*field)[point];
      if (std::abs(value) < largest_float_coordinate || !std::isfinite(value)) continue;
      std::ranges::find(vertex.properties, field->name, &PlyProperty::name)->type = Scalar::float64;
      widened = true;
      break;
    }
  }
  return widened;
}

PlyHeader take_header_with_returns(TextLines& lines) {
  constexpr std::string_view last_line = "\rend_header\r";
  const std::size_t end = lines.rest().find(last_line);
  if (end == std::string_view::npos) fail("the file ends before 'end_header'");
  std::string text(lines.rest().substr(0, end + last_line.size()));
  lines = TextLines(lines.rest().substr(text.size()));
  std::ranges::replace(text, '\r', '\n');
  TextLines header(text);
  return parse_ply_header(header);
}

}  // namespace

bool is_ply(std::string_view file) {
  file = without_byte_order_mark(file);
  return file.starts_with("ply") && file.find_first_not_of(" \t", 3) == file.find_first_of("\r\n");
}

bool is_binary_ply_with_returns(std::string_view file) {
  return file.starts_with("ply\rformat binary_");
}

PointTable parse_ply(std::string_view file) {
  TextLines lines(without_byte_order_mark(file));
  PlyHeader header =
      is_binary_ply_with_returns(file) ? take_header_with_returns(lines) : parse_ply_header(lines);
  if (std::ranges::count(header.elements, "vertex", &PlyElement::name) != 1) {
    fail("it needs exactly one element named 'vertex', with the points");
  }
  const auto vertex = std::ranges::find(header.elements, "vertex", &PlyElement::name);
  const std::size_t index = vertex - header.elements.begin();
  PointTable table = read_body(lines, header, index);
  if (header.encoding == PlyEncoding::ascii && widen_large_coordinates(table, *vertex)) {
    table = read_body(lines, header, index);
  }
  return table;
}

}  // namespace pointmill
