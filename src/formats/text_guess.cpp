#include "formats/text_guess.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace pointmill {
namespace {

constexpr std::int64_t looked_at = 1000;

bool has_unit_length(const PointTable& table, std::size_t first) {
  std::int64_t units = 0;
  std::int64_t others = 0;
  for (std::int64_t row = 0; row < table.size; row += table.size / looked_at + 1) {
    const double length = std::hypot(table.fields[first][row], table.fields[first + 1][row],
                                     table.fields[first + 2][row]);
    table.release_after_row();
    if (length > 0 && std::isfinite(length)) ++(std::abs(length - 1) < 0.02 ? units : others);
  }
  return units > 9 * others;
}

/// As the numbers or times of points do. Among a few rows, only counting by one is no chance.
bool counts_rows(const Field& field, std::int64_t rows) {
  bool by_one = is_integer(field.type);
  for (std::int64_t row = 1; row < std::min(rows, looked_at); ++row) {
    if (!(field[row] > field[row - 1])) return false;
    by_one = by_one && field[row] == field[row - 1] + 1;
  }
  return rows >= (by_one ? 3 : 12);
}

bool may_be_colour(std::span<const ColumnRange> three) {
  ColumnRange all;
  for (const ColumnRange& range : three) all.join(range);
  return all.min >= 0 && all.max <= (all.whole ? 65535 : 1.001);
}

/// The channels of a real colour reach about equally high. A class or an intensity seldom does.
bool reach_alike(std::span<const ColumnRange> three) {
  const auto [lowest, highest] = std::ranges::minmax(three, {}, &ColumnRange::max);
  return lowest.max * 3 >= highest.max && (highest.max > 255) == (lowest.max > 255);
}

class Guesser {
 public:
  Guesser(const ColumnClues& clues, PointTable& table)
      : clues_(clues), table_(table), fields_(table.fields) {}

  void guess() {
    const std::size_t count = fields_.size();
    if (count > 3 && counts_rows(fields_[0], table_.size) && !clues_.ranges[3].whole &&
        !(count >= 6 && has_unit_length(table_, 3))) {
      std::string example = "-,x,y,z";
      for (std::size_t column = 4; column < clues_.columns; ++column) example += ",-";
      doubt("column 1 may be x, or the point's number or time", example);
    }
    name(0, {"x", "y", "z"});
    const bool pts = clues_.counted || clues_.extension == ".pts";
    if (pts && (count == 4 || count == 7 || count == 10) && !(count == 10 && is_normal(3))) {
      name(3, {"intensity"});
    }
    for (std::size_t first = 3; first + 3 <= count; ++first) {
      if (!is_free(first) || !is_normal(first)) continue;
      name(first, {"nx", "ny", "nz"});
      break;
    }
    find_colour();
    if (count != 7) return;
    if (fields_[3].name.empty() && fields_[4].name == "red") name(3, {"intensity"});
    if (fields_[6].name.empty() && clues_.ranges[6].whole) name(6, {"label"});
  }

 private:
  void name(std::size_t first, std::initializer_list<const char*> names) {
    for (const char* each : names) fields_[first++].name = each;
  }

  std::span<const ColumnRange> three(std::size_t first) const { return {&clues_.ranges[first], 3}; }

  bool is_free(std::size_t first) const {
    return fields_[first].name.empty() && fields_[first + 2].name.empty();
  }

  bool is_normal(std::size_t first) const {
    if (clues_.extension == ".xyzrgb" || !has_unit_length(table_, first)) return false;
    if (clues_.extension == ".xyzn" || !may_be_colour(three(first))) return true;
    doubt(fmt::format("columns {} to {} may be a colour or a normal", first + 1, first + 3),
          "x,y,z,r,g,b or x,y,z,nx,ny,nz");
  }

  void find_colour() {
    std::vector<std::size_t> found;
    for (std::size_t first = 3; first + 3 <= std::min<std::size_t>(fields_.size(), 10); ++first) {
      if (is_free(first) && may_be_colour(three(first))) found.push_back(first);
    }
    if (found.empty()) return;
    if (fields_.size() > 6 && (found.size() > 1 || found[0] > 4)) {
      const bool several = found.size() > 1;
      std::erase_if(found, [&](std::size_t first) { return !reach_alike(three(first)); });
      if (found.empty() && (!several || fields_.size() > 7)) return;
      if (found.size() != 1) {
        doubt("the colour may start in more than one column",
              "x,y,z,r,g,b,label or x,y,z,intensity,r,g,b");
      }
    }
    name(found[0], {"red", "green", "blue"});
  }

  [[noreturn]] void doubt(std::string_view cause, std::string_view example) const {
    fail("{}{}; name all {} columns with --columns, as in {}",
         clues_.first_line > 0
             ? fmt::format("it has no header, and from line {} on, ", clues_.first_line)
             : "its columns have no names, and ",
         cause, clues_.columns, example);
  }

  const ColumnClues& clues_;
  const PointTable& table_;
  std::vector<Field>& fields_;
};

}  // namespace

void guess_columns(const ColumnClues& clues, PointTable& table) { Guesser(clues, table).guess(); }

void guess_array_columns(PointTable& table) {
  ColumnClues clues{.columns = table.fields.size()};
  for (const Field& field : table.fields) {
    ColumnRange& range = clues.ranges.emplace_back();
    for (std::int64_t row = 0; row < table.size; row += table.size / looked_at + 1) {
      const double value = field[row];
      if (std::isfinite(value)) range.join({value, value, value == std::floor(value)});
      table.release_after_row();
    }
  }
  guess_columns(clues, table);
}

}  // namespace pointmill
