#include <array>

#include "base/fail.h"
#include "formats/mesh.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

constexpr std::size_t stl_header_size = 84;
constexpr std::size_t triangle_size = 50;  // A normal, three corners and two spare bytes.

std::size_t promised_triangles(std::string_view file) {
  return file.size() < stl_header_size ? 0
                                       : load_unaligned<std::uint32_t>(&file[stl_header_size - 4]);
}

/// Binary files may start with "solid" too, so only the size tells.
bool is_binary(std::string_view file) {
  return file.size() == stl_header_size + triangle_size * promised_triangles(file);
}

bool is_ascii(std::string_view file) {
  const std::string start = lower_case(without_byte_order_mark(file).substr(0, 1 << 10));
  TextLines lines(start);
  if (!is_text(start) || !lines.next() || lines.word() != "solid" || !lines.next()) return false;
  const std::string_view keyword = lines.word();
  return keyword == "facet" || keyword == "endsolid";
}

using Corner = std::array<double, 3>;

class Corners {
 public:
  Corners(std::size_t most, PointTable& table)
      : table_(table),
        rows_({"x", "y", "z"}, static_cast<std::int64_t>(most), table),
        normals_(most, table),
        slots_(1 << 10) {}

  /// Many files have zeros for their facets' normals, so the corners' order gives them.
  void add(const Corner& corner) {
    facet_[filled_] = corner;
    vertices_[filled_] = row_of(corner);
    if (++filled_ < 3) return;
    filled_ = 0;
    normals_.add_triangle(vertices_, facet_);
  }

  void finish() { normals_.finish(); }

 private:
  std::int64_t row_of(Corner corner) {
    for (double& value : corner) value += 0.0;  // So -0 is 0.
    std::uint32_t& slot = find(reinterpret_cast<const char*>(corner.data()));
    if (slot != 0) return slot - 1;
    rows_.add(corner);
    slot = static_cast<std::uint32_t>(table_.size);
    if (2 * table_.size < std::ssize(slots_)) return table_.size - 1;
    slots_.assign(2 * slots_.size(), 0);
    for (std::uint32_t row = 0; row < table_.size; ++row) find(address(row)) = row + 1;
    return table_.size - 1;
  }

  const char* address(std::int64_t row) const { return table_.fields[0].address(row); }

  std::uint32_t& find(const char* corner) {
    const std::string_view key(corner, sizeof(Corner));
    for (std::size_t at = std::hash<std::string_view>()(key);; ++at) {
      std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || key == std::string_view(address(slot - 1), key.size())) return slot;
    }
  }

  const PointTable& table_;
  VertexRows rows_;
  VertexNormals normals_;
  std::vector<std::uint32_t> slots_;  ///< Each is a row plus 1, or 0.
  std::array<Corner, 3> facet_{};
  std::array<std::int64_t, 3> vertices_{};
  int filled_ = 0;
};

void read_binary(const ScanInput& input, PointTable& table) {
  const std::size_t triangles = promised_triangles(input.bytes);
  Corners corners(3 * triangles, table);
  for (std::size_t index = 0; index < triangles; ++index) {
    const auto numbers = load_unaligned<std::array<float, 12>>(
        &input.bytes[stl_header_size + index * triangle_size]);
    for (const int at : {3, 6, 9}) corners.add({numbers[at], numbers[at + 1], numbers[at + 2]});
  }
  corners.finish();
}

void read_ascii(const ScanInput& input, PointTable& table) {
  constexpr std::size_t shortest_line = std::string_view("vertex 1 2 3").size();
  Corners corners(input.bytes.size() / shortest_line, table);
  std::vector<double> numbers;
  std::string keyword;
  for (TextLines lines(input.bytes); lines.next(); release_lines(lines, table)) {
    if (keyword = lower_case(lines.word()); keyword != "vertex") continue;
    take_numbers(lines, numbers);
    if (numbers.size() != 3) fail("line {} has {} values, not 3", lines.number(), numbers.size());
    corners.add({numbers[0], numbers[1], numbers[2]});
  }
  if (keyword == "vertex" || keyword == "facet" || keyword == "outer" || keyword == "endloop") {
    fail("it is cut short inside a facet");
  }
  corners.finish();
}

}  // namespace

bool is_stl(std::string_view file) {
  return (is_binary(file) && promised_triangles(file) > 0) || is_ascii(file);
}

PointTable read_stl(const ScanInput& input) {
  const bool binary = is_binary(input.bytes);
  if (!binary && !is_ascii(input.bytes)) {
    fail("it is cut short, or is not STL: {} bytes do not fit the {} triangles in its header",
         input.bytes.size(), promised_triangles(input.bytes));
  }
  PointTable table{.format = binary ? "STL, binary" : "STL, ascii"};
  binary ? read_binary(input, table) : read_ascii(input, table);
  table.extras.push_back({"faces"});
  return table;
}

}  // namespace pointmill
