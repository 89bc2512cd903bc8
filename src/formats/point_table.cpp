#include "formats/point_table.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace pointmill {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

PointTable select_rows(const PointTable& table, Points rows) {
  PointTable part = table;
  part.size = std::ssize(rows);
  part.selection = rows;
  for (Field& field : part.fields) field = select_rows(field, rows);
  return part;
}

std::span<char> PointTable::allocate(std::size_t bytes) {
  const std::shared_ptr<const Mapping> room = memory.allocate(bytes);
  storage.push_back(room);
  return {room->data(), bytes};
}

void PointTable::release() const { memory.release(); }

void PointTable::release_after_row() const {
  if (size > 1 << 16) release();
}

std::string& PointTable::keep(std::string bytes) {
  auto kept = std::make_shared<std::string>(std::move(bytes));
  storage.push_back(kept);
  return *kept;
}

std::int64_t PointTable::count_marked(const Field& mask) const {
  std::vector<char> marks(1 << 16);
  std::int64_t count = 0;
  for (std::int64_t first = 0; first < size; first += std::ssize(marks), release()) {
    const std::int64_t rows = std::min(std::ssize(marks), size - first);
    mask.copy(first, rows, marks.data());
    count += rows - std::count(marks.begin(), marks.begin() + rows, 0);
  }
  return count;
}

const Field* PointTable::find(std::string_view field) const {
  if (const auto exact = std::ranges::find(fields, field, &Field::name); exact != fields.end()) {
    return &*exact;
  }
  const std::string lower = lower_case(field);
  // CloudCompare puts "scalar_" in front of every field that it does not know.
  std::vector<std::string> spellings{lower, "scalar_" + lower};
  if (lower == "red" || lower == "green" || lower == "blue") {
    spellings.insert(spellings.end(), {"diffuse_" + lower, lower.substr(0, 1)});
  }
  for (const std::string& spelling : spellings) {
    for (const Field& candidate : fields) {
      if (lower_case(candidate.name) == spelling) return &candidate;
    }
  }
  return nullptr;
}

const Field& PointTable::require(std::string_view field, std::string_view purpose) const {
  if (const Field* found = find(field)) return *found;
  std::string present;
  for (const Field& other : fields) present += (present.empty() ? "" : ", ") + other.name;
  fail("'{}' has no field '{}', which {}; its fields are: {}", name, field, purpose, present);
}

}  // namespace pointmill
