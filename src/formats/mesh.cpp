#include "formats/mesh.h"

#include <cmath>
#include <limits>

#include "base/fail.h"
#include "formats/text_cells.h"

namespace pointmill {
namespace {

constexpr std::int64_t between_releases = 1 << 16;

}  // namespace

void take_numbers(TextLines& lines, std::vector<double>& numbers) {
  numbers.clear();
  while (!lines.line().empty() && !lines.line().starts_with('#')) {
    const std::string_view word = lines.word();
    const auto number = parse_cell(word, '.');
    if (!number) {
      fail("line {}: {:?} is not a number with a decimal point", lines.number(),
           word.substr(0, 40));
    }
    numbers.push_back(number->value);
  }
}

VertexRows::VertexRows(const std::vector<std::string>& names, std::int64_t most, PointTable& table)
    : table_(table), next_(table.allocate((most + 1) * names.size() * sizeof(double)).data()) {
  for (const char* data = next_; const std::string& name : names) {
    table.fields.push_back({name, Scalar::float64, data, names.size() * sizeof(double)});
    data += sizeof(double);
  }
}

void VertexRows::add(std::span<const double> numbers) {
  for (std::size_t index = 0; index < table_.fields.size(); ++index, next_ += sizeof(double)) {
    const double value =
        index < numbers.size() ? numbers[index] : std::numeric_limits<double>::quiet_NaN();
    std::memcpy(next_, &value, sizeof value);
  }
  if (++table_.size % between_releases == 0) table_.release();
}

VertexNormals::VertexNormals(std::size_t most, PointTable& table)
    : table_(table),
      sums_(reinterpret_cast<std::array<double, 3>*>(
          table.allocate((most + 1) * sizeof *sums_).data())) {}

void VertexNormals::add(std::int64_t vertex, const std::array<double, 3>& direction) {
  for (int axis = 0; axis < 3; ++axis) sums_[vertex][axis] += direction[axis];
}

bool VertexNormals::add_triangle(const std::array<std::int64_t, 3>& vertices,
                                 const std::array<std::array<double, 3>, 3>& corners) {
  const auto edge = [&](int end, int axis) {
    return corners[end][axis % 3] - corners[0][axis % 3];
  };
  std::array<double, 3> area{};
  for (int axis = 0; axis < 3; ++axis) {
    area[axis] = edge(1, axis + 1) * edge(2, axis + 2) - edge(1, axis + 2) * edge(2, axis + 1);
  }
  if (!std::isfinite(area[0] + area[1] + area[2])) return false;
  for (const std::int64_t vertex : vertices) add(vertex, area);
  return area != std::array<double, 3>{};
}

void VertexNormals::finish() {
  for (std::int64_t vertex = 0; vertex < table_.size; ++vertex) {
    auto& [x, y, z] = sums_[vertex];
    const double length = std::hypot(x, y, z);
    if (length > 0) sums_[vertex] = {x / length, y / length, z / length};
    if ((vertex + 1) % between_releases == 0) table_.release();
  }
  for (const double* data = sums_->data(); const char* name : {"nx", "ny", "nz"}) {
    table_.fields.push_back(
        {name, Scalar::float64, reinterpret_cast<const char*>(data++), sizeof *sums_});
  }
}

void release_lines(const TextLines& lines, const PointTable& table) {
  if (lines.number() % between_releases == 0) table.release();
}

}  // namespace pointmill
