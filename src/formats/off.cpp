#include <cmath>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/mesh.h"
#include "formats/text_cells.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

constexpr std::size_t most_vertex_numbers = 12;  // With a normal, a colour and texture coordinates.

bool next_line(TextLines& lines) {
  while (lines.next()) {
    if (!lines.line().starts_with('#')) return true;
  }
  return false;
}

/// The letters before "OFF", which say what a vertex has.
std::optional<std::string_view> find_letters(std::string_view line) {
  const std::size_t mark = line.find_first_not_of("STCN");
  if (mark > 4 || line.substr(mark, 3) != "OFF") return std::nullopt;
  const std::string_view rest = line.substr(mark + 3);
  if (!rest.empty() && rest.find_first_of(" \t#0123456789") != 0) return std::nullopt;
  return line.substr(0, mark);
}

std::vector<std::string> names_for(std::string_view letters, std::size_t numbers) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  std::vector<std::string> names{"x", "y", "z"};
  const std::size_t texture = has('S') ? 2 : 0;
  if (has('N')) names.insert(names.end(), {"nx", "ny", "nz"});
  if (has('C') && numbers >= names.size() + 3 + texture) {
    names.insert(names.end(), {"red", "green", "blue"});
    if (numbers > names.size() + texture) names.emplace_back("alpha");
  }
  while (names.size() + texture < std::min(numbers, most_vertex_numbers)) {
    names.push_back(unnamed_column(names.size()));
  }
  if (texture > 0) names.insert(names.end(), {"s", "t"});
  return names;
}

/// A face is its count of corners, those, and perhaps a colour.
void walk_off_faces(TextLines lines, double faces,
                    const std::function<void(std::span<const std::int64_t>)>& visit) {
  std::vector<double> numbers;
  std::vector<std::int64_t> corners;
  for (std::int64_t face = 0; static_cast<double>(face) < faces; ++face) {
    if (!next_line(lines)) fail("it promises {} faces, but has only {}", faces, face);
    take_numbers(lines, numbers);
    if (numbers.empty() || !(numbers[0] >= 0 && numbers[0] < static_cast<double>(numbers.size()))) {
      fail("line {} has fewer corners than it promises", lines.number());
    }
    corners.clear();
    for (const double corner :
         std::span(numbers).subspan(1, static_cast<std::size_t>(numbers[0]))) {
      corners.push_back(std::llround(corner));
    }
    visit(corners);
  }
}

}  // namespace

bool is_off(std::string_view file) {
  TextLines lines(without_byte_order_mark(file).substr(0, 1 << 12));
  return next_line(lines) && find_letters(lines.line());
}

PointTable read_off(const ScanInput& input) {
  TextLines lines(without_byte_order_mark(input.bytes));
  const auto letters = next_line(lines) ? find_letters(lines.line()) : std::nullopt;
  if (!letters) fail("it does not start with OFF, COFF or NOFF");
  // ModelNet has the counts right after the mark, with not even a space.
  const std::string_view after = trimmed(lines.line().substr(letters->size() + 3));
  if (after.starts_with("BINARY")) fail("it is binary OFF; save it as text, or as PLY");
  std::vector<double> numbers;
  TextLines counts(after);
  if (next_line(counts)) take_numbers(counts, numbers);
  if (numbers.empty() && next_line(lines)) take_numbers(lines, numbers);
  if (numbers.size() < 2 || !(numbers[0] >= 0) || numbers[0] != std::floor(numbers[0])) {
    fail("line {} should have the counts of vertices and faces", lines.number());
  }
  if (numbers[0] * 6 - 1 > static_cast<double>(lines.rest().size())) {
    fail("it is cut short: {} bytes cannot hold {} vertices", lines.rest().size(), numbers[0]);
  }
  const auto vertices = static_cast<std::int64_t>(numbers[0]);
  PointTable table{.format = "OFF"};
  const double faces = numbers[1];
  if (faces > 0) table.extras.push_back({"faces"});

  TextLines first = lines;
  if (vertices > 0 && next_line(first)) take_numbers(first, numbers);
  VertexRows rows(names_for(*letters, vertices > 0 ? numbers.size() : 0), vertices, table);
  while (table.size < vertices) {
    if (!next_line(lines)) {
      fail("it is cut short: it promises {} vertices, but has only {}", vertices, table.size);
    }
    take_numbers(lines, numbers);
    if (numbers.size() != table.fields.size()) {
      fail("line {} has {} values, where a vertex has {}; correct it, or the count of vertices",
           lines.number(), numbers.size(), table.fields.size());
    }
    rows.add(numbers);
  }
  table.walk_faces = [=](const auto& visit) { walk_off_faces(lines, faces, visit); };
  return table;
}

}  // namespace pointmill
