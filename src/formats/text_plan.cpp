#include "formats/text_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/text_header.h"

namespace pointmill {
namespace {

constexpr std::size_t most_columns = 4096;
constexpr std::string_view name_them = "name the columns with --columns, as in x,y,z,-,intensity";

std::string shown(const SampleLine& line) {
  return fmt::format("line {} ({:?})", line.number, trimmed(line.text).substr(0, 60));
}

bool has(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

/// Whether the mark in a number could stand between thousands.
bool may_be_grouped(std::string_view cell, char mark) {
  const std::string text = unquoted(cell);
  const std::size_t start = text.find_first_not_of("+-");
  const std::size_t at = text.find(mark);
  return at + 4 == text.size() && at > start && at <= start + 3 && text[start] != '0';
}

/// As pandas heads columns that have no names.
bool counts_columns(const SampleLine& line) {
  const std::size_t first = line.cells[0].empty() ? 1 : 0;
  for (std::size_t index = first; index < line.cells.size(); ++index) {
    if (line.cells[index] != std::to_string(index - first)) return false;
  }
  return true;
}

class Planner {
 public:
  Planner(std::string_view text, std::string_view columns) : sample_(text), columns_(columns) {
    plan.body = {.dialect = sample_.dialect,
                 .remedy = "correct it, or pass over the column with - in --columns"};
    count_columns();
    const std::size_t start = find_start();
    const std::span<const SampleLine> lines(sample_.lines);
    if (start == lines.size() && !lines.empty() && lines.back().text.end() + 2 < text.end() &&
        !trimmed({lines.back().text.end(), text.end()}).empty()) {
      fail("its first {} lines have no row of numbers", lines.back().number);
    }
    if (start < lines.size()) {
      plan.body.text = {lines[start].text.begin(), text.end()};
      plan.body.first_line = lines[start].number;
    }
    for (const SampleLine& line : lines.subspan(start)) {
      if (line.is_row() && line.cells.size() >= width_) plan.rows.push_back(line);
    }
    read_preamble(lines.first(start));
    if (!columns_.empty()) take_columns();
    if (plan.rows.empty() && !plan.named && !(plan.body.count && lines.size() == 1)) {
      fail(
          "{} has no three numbers with commas, semicolons, tabs or spaces between them; save it "
          "without units or thousands separators",
          lines.empty() ? "it" : shown(lines.back()));
    }
    find_text_columns();
    if (!plan.rows.empty()) check_commas();
  }

  TextPlan plan;

 private:
  /// The commonest count, or a larger one that all rows have the separators for.
  void count_columns() {
    std::map<std::size_t, int> rows;
    std::size_t fewest_cells = most_columns;
    int most = 0;
    for (const SampleLine& line : sample_.lines) {
      if (!line.is_row()) continue;
      fewest_cells = std::min(fewest_cells, line.cells.size());
      if (++rows[line.filled] <= most) continue;
      most = rows[line.filled];
      width_ = line.filled;
    }
    if (!rows.empty() && rows.rbegin()->first <= fewest_cells) width_ = rows.rbegin()->first;
    if (width_ > most_columns) fail("it has {} columns, and the limit is {}", width_, most_columns);
  }

  /// The first line that is meant as a row, even if it is a broken one.
  std::size_t find_start() const {
    const std::vector<SampleLine>& lines = sample_.lines;
    const auto header = std::ranges::find_if(lines, [&](const SampleLine& line) {
      return line.is_row() ? line.words == 0 : header_of(line).names_axes();
    });
    const bool headed = header != lines.end() && !header->is_row();
    const auto whole =
        std::find_if(headed ? header : lines.begin(), lines.end(), [&](const SampleLine& line) {
          return line.is_row() && line.filled == width_ && line.numbers > line.words / 4;
        });
    auto start = whole;
    for (auto line = whole; line != lines.begin();) {
      --line;
      if (header_of(*line).names_axes()) break;
      const auto numbers = static_cast<std::size_t>(std::ranges::count_if(line->cells, is_number));
      const bool gaps = (headed || (line->cells.size() >= width_ && line->words == 0)) &&
                        numbers > 0 && !parse_count(line->cells);
      const bool mostly_numbers = numbers >= 2 && 2 * numbers > line->filled;
      if (!line->comment && (gaps || mostly_numbers || line->is_row())) start = line;
      if (line->comment && line->filled == width_ && numbers >= 3 &&
          !is_only_a_mark(line->cells[0]) && (headed || !columns_.empty())) {
        start = line;
      }
    }
    const bool numbered = start == lines.begin() && lines.size() > 1 && counts_columns(lines[0]) &&
                          sample_.dialect.separator == ',' && has(lines[1].text, '.');
    return numbered ? 1 : start - lines.begin();
  }

  TextHeader header_of(const SampleLine& line) const {
    return parse_text_header(line.text, sample_.dialect.separator);
  }

  void read_preamble(std::span<const SampleLine> lines) {
    plan.body.columns.resize(width_);
    bool next_to_rows = true;
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      if (line->filled == 0) continue;
      if (const auto count = parse_count(line->cells); count && next_to_rows && !plan.body.count) {
        plan.body.count = RowCount{line->number, *count};
      } else if (const TextHeader header = header_of(*line); header.names_axes() && !plan.named) {
        take_header(*line, header);
      } else if (!line->comment) {
        next_to_rows = false;
      }
    }
    if (plan.named || !columns_.empty() || lines.empty() || plan.rows.empty()) return;
    // A title may have as many words as there are columns, but so does a header that we cannot use.
    const SampleLine& last = lines.back();
    const std::vector<std::string> names = header_of(last).names;
    const bool axis = std::ranges::any_of(names, [](const std::string& name) {
      return name == "x" || name == "y" || name == "z" || name.starts_with("lat");
    });
    const bool words = sample_.dialect.separator == ' ' && names.size() == width_ &&
                       !last.comment && last.numbers == 0 &&
                       last.number + 1 == plan.body.first_line;
    const bool cells = sample_.dialect.separator != ' ' && names.size() == width_;
    if (words || cells || (axis && names.size() == width_)) {
      fail(
          "{} seems to be a header, but does not name x, y and z; delete it if it is a title, or "
          "{}",
          shown(last), name_them);
    }
  }

  bool is_blank(std::size_t column) const {
    return std::ranges::all_of(plan.rows, [&](const SampleLine& row) {
      return column >= row.cells.size() || is_empty(row.cells[column]);
    });
  }

  /// Gives the names to all columns, or else to those with something in them.
  bool place(const std::vector<std::string>& names, std::vector<std::string>& placed) {
    const auto has_room = [&](const SampleLine& row) { return row.cells.size() >= names.size(); };
    std::vector<std::size_t> used;
    for (std::size_t column = 0; column < width_; ++column) {
      if (!is_blank(column)) used.push_back(column);
    }
    if (plan.rows.empty() ? names.size() <= most_columns
                          : names.size() >= width_ && has_room(plan.rows[plan.rows.size() / 2])) {
      plan.body.columns.resize(width_ = names.size());
      placed = names;
      return true;
    }
    if (names.size() != used.size()) return false;
    placed.assign(width_, "");
    for (std::size_t index = 0; index < used.size(); ++index) placed[used[index]] = names[index];
    return true;
  }

  [[noreturn]] void fail_width(std::string_view source, std::size_t names) const {
    if (plan.rows.empty()) fail("it has {} columns, and the limit is {}", names, most_columns);
    const bool commas = sample_.dialect.separator == ',' && width_ > names;
    fail("{} names {} columns, but {} has {} values; {}{}", source, names, shown(plan.rows[0]),
         width_,
         commas ? "if commas are also its decimal marks, save it with semicolons, and else " : "",
         name_them);
  }

  void take_header(const SampleLine& line, const TextHeader& header) {
    plan.body.header = trimmed(line.text);
    std::vector<std::string> names;
    if (!place(header.names, names)) {
      if (columns_.empty()) fail_width(shown(line), header.names.size());
      return;
    }
    for (std::size_t column = 0; column < width_; ++column) {
      const std::string& name = plan.body.columns[column].name = names[column];
      if (columns_.empty() && !name.empty() && std::ranges::count(names, name) > 1) {
        fail("{} names two columns '{}'; {}", shown(line), name, name_them);
      }
    }
    if (!header.unit.empty()) {
      plan.notes.push_back(
          fmt::format("its header gives x the unit {}, which is not applied", header.unit));
    }
    plan.named = true;
  }

  void take_columns() {
    const std::vector<std::string> given = parse_columns(columns_);
    std::vector<std::string> names;
    if (!place(given, names)) fail_width("--columns", given.size());
    for (std::size_t column = 0; column < width_; ++column) {
      TextColumn& target = plan.body.columns[column];
      if (!names[column].empty() || std::ranges::count(names, target.name) > 0) {
        target.name = names[column];
      }
      passed_over_.push_back(names[column].empty());
    }
    plan.named = true;
  }

  void find_text_columns() {
    for (std::size_t column = 0; column < width_; ++column) {
      std::size_t words = 0;
      std::size_t numbers = 0;
      for (const SampleLine& row : plan.rows) {
        if (column >= row.cells.size() || is_empty(row.cells[column])) continue;
        ++(is_number(row.cells[column]) ? numbers : words);
      }
      TextColumn& target = plan.body.columns[column];
      const bool passed_over = !passed_over_.empty() && passed_over_[column];
      const bool axis = target.name == "x" || target.name == "y" || target.name == "z";
      target.is_text = passed_over ? words > 0 || numbers == 0 : words > numbers && !axis;
      if (target.is_text && !plan.named && column < 3) {
        fail("{} has text in column {}, and no header says where x, y and z are; {}",
             shown(plan.rows[0]), column + 1, name_them);
      }
    }
  }

  void check_commas() {
    const auto [separator, point] = sample_.dialect;
    const auto may_be_halves = [](const SampleLine& row) {
      return row.filled >= 6 && !has(row.text, '.') && !has(row.text, ' ') && row.words == 0 &&
             !has(row.cells[1], '-') && !has(row.cells[3], '-') && !has(row.cells[5], '-');
    };
    if (separator == ',' && point == '.' && !plan.named &&
        std::ranges::any_of(plan.rows, may_be_halves) &&
        std::ranges::none_of(plan.rows, [](const SampleLine& row) { return has(row.text, '.'); })) {
      fail(
          "{} may have whole numbers, or decimal commas; for the first, {}; for the second, save "
          "it with semicolons between values",
          shown(plan.rows[0]), name_them);
    }
    if (!plan.named && (separator == ',' || separator == ' ')) check_split_numbers();
    point == ',' ? check_thousands() : check_grouping_points();
  }

  /// As in 997 and 1.164, which would be a leap by a factor of a thousand.
  void check_grouping_points() const {
    for (std::size_t column = 0; column < width_; ++column) {
      const SampleLine* grouped = nullptr;
      double largest_bare = 0;
      double largest_grouped = 0;
      for (const SampleLine& row : plan.rows) {
        if (column >= row.cells.size()) continue;
        const auto number = parse_cell(row.cells[column], '.');
        if (!number || !std::isfinite(number->value)) continue;
        const double size = std::abs(number->value);
        if (!has(row.cells[column], '.')) {
          largest_bare = std::max(largest_bare, size);
          continue;
        }
        grouped = &row;
        largest_grouped =
            may_be_grouped(row.cells[column], '.') ? std::max(largest_grouped, size) : HUGE_VAL;
      }
      if (grouped == nullptr || largest_bare < 100 || largest_bare >= 1000 ||
          largest_grouped >= largest_bare) {
        continue;
      }
      fail(
          "the point in value {} of {} may be a decimal mark or a thousands separator; save it "
          "without separators, or with decimals in every number",
          column + 1, shown(*grouped));
    }
  }

  /// As in "1,234.5", where the separator may also stand between thousands.
  void check_split_numbers() const {
    for (std::size_t column = 0; column < 3 && width_ > 3; ++column) {
      const auto may_be_one = [&](const SampleLine& row) {
        if (column + 1 >= row.cells.size()) return false;
        const std::string_view head = row.cells[column];
        const std::string_view tail = row.cells[column + 1];
        return head.size() <= 4 && !head.empty() && !has(head, '.') && !has(head, ',') &&
               tail.find_first_not_of("0123456789") == 3 && tail[3] == sample_.dialect.point;
      };
      if (!std::ranges::all_of(plan.rows, may_be_one)) continue;
      fail(
          "values {} and {} of {} may be one number with a thousands separator; save it without "
          "those, or {}",
          column + 1, column + 2, shown(plan.rows[0]), name_them);
    }
  }

  /// A tool that always writes three decimals would also write them for a whole number.
  void check_thousands() {
    const SampleLine* doubtful = nullptr;
    bool any = false;
    for (std::size_t column = 0; column < width_; ++column) {
      const SampleLine* grouped = nullptr;
      bool bare = false;
      for (const SampleLine& row : plan.rows) {
        if (column >= row.cells.size() || !is_number(row.cells[column])) continue;
        if (!has(row.cells[column], ',')) {
          bare = bare || std::isfinite(parse_cell(row.cells[column], '.')->value);
        } else if (!may_be_grouped(row.cells[column], ',')) {
          return;
        } else if (grouped == nullptr) {
          grouped = &row;
        }
      }
      any = any || grouped != nullptr;
      if (grouped != nullptr && (bare || sample_.dialect.separator == ',')) doubtful = grouped;
    }
    if (doubtful != nullptr) {
      fail(
          "the commas in {} may be decimal marks or thousands separators; save it with decimal "
          "points and no separators",
          shown(*doubtful));
    }
    if (any) plan.notes.emplace_back("its commas are taken as decimal marks, not for thousands");
  }

  TextSample sample_;
  std::string_view columns_;
  std::size_t width_ = 3;
  std::vector<bool> passed_over_;
};

}  // namespace

TextPlan plan_text(std::string_view text, std::string_view columns) {
  return Planner(text, columns).plan;
}

}  // namespace pointmill
