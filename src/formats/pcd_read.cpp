#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/lzf.h"
#include "formats/pcd.h"
#include "formats/text_encoding.h"
#include "formats/text_rows.h"

namespace pointmill {
namespace {

// Each of these gives the table a field for every number of a point, padding included.

void add_numbers(const PcdField& field, const char* data, std::size_t stride, PointTable& table) {
  for (std::size_t index = 0; index < field.count; ++index) {
    const std::size_t offset = table.size > 0 ? index * size_of(field.type) : 0;
    table.fields.push_back({field.name, field.type, data + offset, stride});
  }
}

std::size_t point_size(const std::vector<PcdField>& fields) {
  std::size_t size = 0;
  for (const PcdField& field : fields) size += field.size();
  return size;
}

void read_binary(const PcdHeader& header, std::string_view bytes, PointTable& table) {
  const std::size_t stride = point_size(header.fields);
  if (const auto present = static_cast<std::int64_t>(bytes.size() / stride); present < table.size) {
    fail("it is cut short: the header promises {} points, but there are only {}", table.size,
         present);
  }
  // PCL may fill the last page with zeros.
  const std::string_view rest = bytes.substr(table.size * stride);
  if (rest.find_first_not_of(std::string_view("\0\r\n", 3)) != std::string_view::npos) {
    fail("{} bytes follow the points that the header promises; correct its counts or sizes",
         rest.size());
  }
  for (const char* data = bytes.data(); const PcdField& field : header.fields) {
    add_numbers(field, data, stride, table);
    if (table.size > 0) data += field.size();
  }
}

/// All of one field comes before the next.
void read_compressed(PcdHeader& header, std::string_view bytes, PointTable& table) {
  if (table.size == 0) return read_binary(header, bytes.substr(0, 0), table);
  if (bytes.size() < 8 || load_unaligned<std::uint32_t>(&bytes.front()) > bytes.size() - 8) {
    fail("it is cut short inside its compressed points");
  }
  const std::string_view packed = bytes.substr(8, load_unaligned<std::uint32_t>(&bytes.front()));
  const std::size_t size = load_unaligned<std::uint32_t>(&bytes[4]);
  const auto fits = [&] {
    const std::size_t stride = point_size(header.fields);
    return stride > 0 && size % stride == 0 && std::cmp_equal(size / stride, table.size);
  };
  if (!fits())
    std::erase_if(header.fields, [](const PcdField& field) { return field.name == "_"; });
  if (!fits() || size / best_lzf_ratio > packed.size()) {
    fail("its compressed data cannot hold the {} points that the header promises", table.size);
  }
  const std::span<char> room = table.allocate(size);
  const char* data = room.data();
  if (!lzf_unpack(packed, room, [&] { table.release(); })) {
    if (packed.size() != size) fail("its compressed points are damaged; save it again");
    data = packed.data();  // pypcd stores what it cannot shrink.
  }
  for (const PcdField& field : header.fields) {
    add_numbers(field, data, field.size(), table);
    data += field.size() * table.size;
  }
}

void read_ascii(const PcdHeader& header, const TextLines& lines, PointTable& table) {
  TextBody body{.text = lines.rest(), .first_line = lines.number() + 1, .remedy = "correct it"};
  body.count = RowCount{lines.number() - 1, table.size};
  std::vector<Scalar> types;
  for (const PcdField& field : header.fields) {
    body.columns.insert(body.columns.end(), field.count, {field.name});
    types.insert(types.end(), field.count, field.type);
  }
  if (std::ssize(body.text) / std::ssize(types) < table.size) {
    fail("it is cut short: {} bytes cannot hold {} points", body.text.size(), table.size);
  }
  const auto choose_type = [&](std::size_t column, const ColumnRange& range) {
    const std::string& name = body.columns[column].name;
    if (!holds(types[column], range)) {
      fail("its field '{}' is {}, but has other numbers; correct its TYPE or SIZE", name,
           name_of(types[column]));
    }
    const std::string lower = lower_case(name);
    const bool wide = (lower == "x" || lower == "y" || lower == "z") &&
                      std::max(-range.min, range.max) >= largest_float_coordinate;
    return wide && types[column] == Scalar::float32 ? Scalar::float64 : types[column];
  };
  const TextRows rows = read_text_rows(body, choose_type, table);
  for (std::size_t column = 0; const PcdField& field : header.fields) {
    if (field.is_colour() && rows.ranges[column].gaps) {
      table.notes.push_back(fmt::format(
          "its '{}' is nan in some rows, as PCL before 1.8.1 wrote many opaque colours: those are "
          "lost, and read as dark red; save the cloud again as binary",
          field.name));
    }
    column += field.count;
  }
}

void name_fields(PcdLayout& layout, PointTable& table) {
  const std::vector<Field> numbers = std::exchange(table.fields, {});
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const Field& field : numbers) names.push_back(field.name);
  const Field* number = numbers.data();
  for (const PcdField& field : layout.header.fields) {
    const auto is_taken = [&](const char* name) { return std::ranges::count(names, name) > 0; };
    const auto byte = [&](const char* name, std::size_t index) {
      names.emplace_back(name);
      return Field{name, Scalar::uint8, number->data + (table.size > 0 ? index : 0),
                   number->stride};
    };
    if (field.is_colour() && std::ranges::none_of(std::array{"red", "green", "blue"}, is_taken)) {
      table.fields.insert(table.fields.end(), {byte("red", 2), byte("green", 1), byte("blue", 0)});
      if (field.name == "rgba" && !is_taken("alpha")) {
        table.fields.push_back(byte("alpha", 3));
      } else {
        layout.spare_byte = byte("", 3);
      }
    } else if (field.name != "_" && field.count == 1) {
      table.fields.push_back(*number);
    } else if (field.name != "_") {
      PointTable::Group& group = table.groups.emplace_back(PointTable::Group{field.name});
      for (std::size_t index = 0; index < field.count; ++index) {
        group.fields.push_back(one_word(fmt::format("{}_{}", field.name, index), names));
        table.fields.emplace_back(number[index]).name = names.emplace_back(group.fields.back());
      }
    }
    number += field.count;
  }
}

}  // namespace

bool is_pcd(std::string_view file) {
  const std::string start = lower_case(without_byte_order_mark(file).substr(0, 1 << 12));
  if (start.starts_with("# .pcd")) return true;
  TextLines lines(start);
  while (lines.next() && lines.line().starts_with('#')) {
  }
  const std::string_view keyword = lines.word();
  return (keyword == "version" || keyword == "fields") &&
         start.find("\ndata ") != std::string::npos;
}

PointTable read_pcd(const ScanInput& input) {
  TextLines lines(without_byte_order_mark(input.bytes));
  PcdLayout layout{parse_pcd_header(lines)};
  PcdHeader& header = layout.header;
  PointTable table{.format = fmt::format("PCD, {}", name_of(header.encoding)),
                   .size = header.width * header.height};
  switch (header.encoding) {
    case PcdEncoding::ascii: read_ascii(header, lines, table); break;
    case PcdEncoding::binary: read_binary(header, lines.rest(), table); break;
    case PcdEncoding::binary_compressed: read_compressed(header, lines.rest(), table); break;
  }
  name_fields(layout, table);
  const auto add_extra = [&](std::string what) {
    table.extras.push_back({std::move(what), std::string(pcd_format)});
  };
  if (header.height > 1 && header.width > 1) {
    add_extra(fmt::format("grid of {} by {}", header.width, header.height));
  }
  TextLines viewpoint(header.viewpoint);
  bool moved = false;
  viewpoint.next();
  for (const double usual : {0, 0, 0, 1, 0, 0, 0}) {
    moved = moved || parse_cell(viewpoint.word(), '.').value_or(TextNumber()).value != usual;
  }
  if (moved) add_extra("viewpoint");
  table.pcd = std::make_shared<const PcdLayout>(std::move(layout));
  return table;
}

}  // namespace pointmill
