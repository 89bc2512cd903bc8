#include "formats/npy_points.h"

#include <fmt/format.h>

#include <array>

#include "base/fail.h"
#include "formats/npy_header.h"

namespace pointmill {
namespace {

constexpr std::int64_t max_columns = 64;

/// Seven columns are the layout in which S3DIS is passed around.
std::string column_name(std::int64_t column, std::int64_t columns) {
  constexpr std::array names{"x", "y", "z", "red", "green", "blue", "label"};
  const std::int64_t known = columns == 7 ? 7 : (columns >= 6 ? 6 : 3);
  return column < known ? names[column] : fmt::format("column_{}", column);
}

}  // namespace

PointTable parse_npy_points(std::string_view file) {
  const NpyHeader header = parse_npy_header(file);
  const std::vector<std::int64_t>& shape = header.shape;
  if (header.structured() ? shape.size() != 1
                          : shape.size() != 2 || shape[1] < 3 || shape[1] > max_columns) {
    fail("its shape is [{}]; a scan is [points, 3 to {} columns], or [points] with named fields",
         fmt::join(shape, ", "), max_columns);
  }
  PointTable table{.format = "NPY", .size = shape[0]};
  const char* data = header.data.data();
  if (std::ranges::any_of(header.members, &NpyHeader::Member::big_endian) && header.items > 0) {
    std::string& copy = table.keep(std::string(header.data));
    for (const auto& [name, type, big_endian, offset] : header.members) {
      if (big_endian) swap_bytes(type, &copy[offset], header.item_size, header.items);
    }
    data = copy.data();
  }

  const auto add = [&](const std::string& name, Scalar type, std::size_t offset,
                       std::size_t stride) {
    table.fields.push_back({name, type, table.size > 0 ? data + offset : data, stride});
  };
  const std::size_t size = header.item_size;
  if (header.structured()) {
    for (const auto& member : header.members) add(member.name, member.type, member.offset, size);
    return table;
  }
  for (std::int64_t column = 0; column < shape[1]; ++column) {
    add(column_name(column, shape[1]), header.members.front().type,
        column * size * (header.fortran_order ? shape[0] : 1),
        size * (header.fortran_order ? 1 : shape[1]));
  }
  return table;
}

}  // namespace pointmill
