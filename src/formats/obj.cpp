#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "formats/mesh.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

std::vector<std::string> names_for(std::size_t numbers) {
  if (numbers == 4) return {"x", "y", "z", "w"};
  std::vector<std::string> names{"x", "y", "z", "red", "green", "blue", "alpha"};
  names.resize(numbers);
  return names;
}

/// Of "7/2/5" or "7//5", from 0. Negative numbers count back from the `seen` ones.
std::optional<std::int64_t> index_in(std::string_view corner, int part, std::int64_t seen,
                                     std::int64_t total, const TextLines& lines) {
  for (; part > 0; --part) {
    const std::size_t slash = corner.find('/');
    corner.remove_prefix(slash == std::string_view::npos ? corner.size() : slash + 1);
  }
  std::int64_t number = 0;
  if (std::from_chars(corner.begin(), corner.end(), number).ec != std::errc()) return std::nullopt;
  const std::int64_t index = number < 0 ? seen + number : number - 1;
  if (index < 0 || index >= total) {
    fail("line {} refers to number {} of {}; export it again", lines.number(), number, total);
  }
  return index;
}

/// A vertex gets the mean of the normals that its faces give it, or else the one in its place.
/// Returns whether that tells whose they are.
bool add_obj_normals(std::string_view text, std::int64_t count, PointTable& table) {
  const std::span listed(reinterpret_cast<std::array<double, 3>*>(
                             table.allocate(count * sizeof(std::array<double, 3>)).data()),
                         count);
  std::vector<double> numbers;
  std::int64_t seen = 0;
  for (TextLines lines(text); lines.next(); release_lines(lines, table)) {
    if (lines.word() != "vn") continue;
    take_numbers(lines, numbers);
    if (numbers.size() != 3) fail("line {} has {} values, not 3", lines.number(), numbers.size());
    listed[seen++] = {numbers[0], numbers[1], numbers[2]};
  }
  VertexNormals normals(table.size, table);
  bool referred = false;
  std::int64_t vertices = seen = 0;
  for (TextLines lines(text); lines.next(); release_lines(lines, table)) {
    const std::string_view keyword = lines.word();
    vertices += keyword == "v" ? 1 : 0;
    seen += keyword == "vn" ? 1 : 0;
    while (keyword == "f" && !lines.line().empty() && !lines.line().starts_with('#')) {
      const std::string_view corner = lines.word();
      const auto normal = index_in(corner, 2, seen, count, lines);
      const auto vertex = normal ? index_in(corner, 0, vertices, table.size, lines) : std::nullopt;
      if (vertex) normals.add(*vertex, listed[*normal]);
      referred = referred || vertex;
    }
  }
  if (!referred && count != table.size) return false;
  for (std::int64_t vertex = 0; !referred && vertex < count; ++vertex) {
    normals.add(vertex, listed[vertex]);
  }
  normals.finish();
  return true;
}

void walk_obj_faces(std::string_view text, std::int64_t total,
                    const std::function<void(std::span<const std::int64_t>)>& visit) {
  std::int64_t vertices = 0;
  std::vector<std::int64_t> corners;
  for (TextLines lines(text); lines.next(); corners.clear()) {
    const std::string_view keyword = lines.word();
    vertices += keyword == "v" ? 1 : 0;
    while (keyword == "f" && !lines.line().empty() && !lines.line().starts_with('#')) {
      const auto vertex = index_in(lines.word(), 0, vertices, total, lines);
      if (vertex) corners.push_back(*vertex);
    }
    if (!corners.empty()) visit(corners);
  }
}

}  // namespace

bool is_obj(std::string_view file) {
  constexpr std::array<std::string_view, 7> before{"mtllib", "usemtl", "o", "g", "s", "vn", "vt"};
  for (TextLines lines(without_byte_order_mark(file).substr(0, 1 << 16)); lines.next();) {
    const std::string_view keyword = lines.word();
    if (keyword == "v") return lines.line().find_first_of("0123456789-+.") == 0;
    if (!keyword.starts_with('#') && std::ranges::count(before, keyword) == 0) break;
  }
  return false;
}

PointTable read_obj(const ScanInput& input) {
  const std::string_view text = without_byte_order_mark(input.bytes);
  PointTable table{.format = "OBJ"};
  std::int64_t vertices = 0;
  std::size_t width = 3;
  bool faces = false;
  bool textured = false;
  std::int64_t normals = 0;
  for (TextLines lines(text); lines.next(); release_lines(lines, table)) {
    const std::string_view keyword = lines.word();
    faces = faces || keyword == "f" || keyword == "l";
    textured = textured || keyword == "vt";
    normals += keyword == "vn" ? 1 : 0;
    if (keyword != "v") continue;
    std::size_t count = 0;
    while (!lines.line().empty() && !lines.word().starts_with('#')) ++count;
    const bool mixed = (count == 4 && width > 4) || (width == 4 && count > 4);
    if (count < 3 || count == 5 || count > 7 || mixed) {
      fail("line {} has {} values; vertices have x y z, and then w or a colour", lines.number(),
           count);
    }
    width = std::max(width, count);
    ++vertices;
  }
  if (vertices == 0) fail("it has no vertex, which is a line such as 'v 1 2 3'");

  VertexRows rows(names_for(width), vertices, table);
  std::vector<double> numbers;
  for (TextLines lines(text); table.size < vertices && lines.next(); release_lines(lines, table)) {
    if (lines.word() != "v") continue;
    take_numbers(lines, numbers);
    rows.add(numbers);
  }
  if (faces) table.extras.push_back({"faces"});
  table.walk_faces = [=](const auto& visit) { walk_obj_faces(text, vertices, visit); };
  if (textured) table.extras.push_back({"texture coordinates"});
  if (normals > 0 && !add_obj_normals(text, normals, table)) table.extras.push_back({"normals"});
  return table;
}

}  // namespace pointmill
