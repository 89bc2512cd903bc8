#include "formats/text_piece.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "formats/quick_number.h"

namespace pointmill {
namespace {

/// Returns the next line's start, or null if this one is anything but plain numbers.
const char* parse_plain_row(const char* at, const char* end, TextDialect dialect,
                            std::size_t columns, double* row) {
  const char separator = dialect.separator;
  const char point = dialect.point == separator ? '\0' : dialect.point;
  const char blank = separator == ' ' ? '\t' : ' ';
  for (std::size_t column = 0;;) {
    while (*at == ' ' || *at == blank) ++at;
    at = quick_number(at, end, point, row[column]);
    if (at == nullptr) return nullptr;
    if (++column == columns) break;
    if (*at != separator && (separator != ' ' || *at != blank)) return nullptr;
    ++at;
  }
  for (; *at != '\n'; ++at) {
    if (*at != '\r' && *at != ' ' && *at != '\t' && *at != separator) return nullptr;
  }
  return at + 1;
}

/// For a finite number below 2^53.
void include(ColumnRange& range, double value) {
  range.min = std::min(range.min, value);
  range.max = std::max(range.max, value);
  range.whole &= value == static_cast<double>(static_cast<std::int64_t>(value));
}

[[noreturn]] void fail_cell(const TextBody& body, std::int64_t line, std::size_t column,
                            std::string_view cell) {
  const std::string& name = body.columns[column].name;
  const bool marks = cell.find_first_not_of("0123456789+-.,' \"") == std::string_view::npos &&
                     cell.find_first_of(".,' ") != std::string_view::npos;
  fail("line {}: {:?} in column {}{} is not a number{}", line, cell.substr(0, 40), column + 1,
       name.empty() ? "" : fmt::format(" ({})", name),
       marks ? fmt::format(" with the decimal mark '{}'; save the file with one decimal mark, and "
                           "no thousands separators",
                           body.dialect.point)
             : fmt::format("; {}", body.remedy));
}

[[noreturn]] void fail_ragged(const TextBody& body, std::int64_t line, std::string_view text,
                              std::size_t cells) {
  const bool commas = body.dialect.separator == ',' && cells > body.columns.size();
  fail("line {} has {} values, not {}: {:?}; {}", line, cells, body.columns.size(),
       trimmed(text).substr(0, 60),
       commas ? "if commas are also its decimal marks or thousands separators, save it with "
                "semicolons between values"
              : "complete or delete that line");
}

bool is_marked_row(const TextBody& body, const Cells& cells) {
  const std::size_t columns = body.columns.size();
  if (cells.size() < columns || count_filled(cells) > columns || is_only_a_mark(cells[0])) {
    return false;
  }
  std::size_t numbers = 0;
  for (std::size_t column = 1; column < columns; ++column) {
    if (body.columns[column].is_text || is_empty(cells[column])) continue;
    if (!parse_cell(cells[column], body.dialect.point)) return false;
    ++numbers;
  }
  return numbers >= 2;
}

void parse_any_line(const TextBody& body, std::string_view text, std::int64_t line, Cells& cells,
                    TextPiece& piece) {
  if (trimmed(text).empty() || trimmed(text) == body.header) return;
  split_cells(text, body.dialect.separator, cells);
  if (is_comment(text)) {
    if (!is_marked_row(body, cells)) return;
    ++piece.marked_rows;
    if (!body.keeps_marked_rows) return;
  }
  const std::size_t filled = count_filled(cells);
  const std::size_t columns = body.columns.size();
  if (filled == 0) {
    ++piece.empty_rows;
    return;
  }
  if (const auto count = body.count ? parse_count(cells) : std::nullopt) {
    return piece.counts.push_back({line, *count, piece.rows});
  }
  if (cells.size() < columns || filled > columns) fail_ragged(body, line, text, filled);
  double* row = &piece.values[piece.rows * columns];
  for (std::size_t column = 0; column < columns; ++column) {
    const std::string_view cell = cells[column];
    std::optional<TextNumber> number;
    if (body.columns[column].is_text) {
      if (cell.starts_with('"') && std::ranges::count(cell, '"') % 2 != 0) {
        fail("line {} ends inside quotes; keep each point on one line", line);
      }
      const char* start = cell.empty() ? text.end() : cell.begin();
      number = TextNumber{static_cast<double>(start - body.text.data())};
    } else if (number = parse_cell(cell, body.dialect.point); !number) {
      fail_cell(body, line, column, cell);
    }
    const double value = row[column] = number->value;
    if (number->bits) piece.large_integers.push_back({piece.rows, column, *number->bits});
    if (std::abs(value) < 0x1p53) {
      include(piece.ranges[column], value);
    } else {
      piece.ranges[column].join(std::isfinite(value)
                                    ? ColumnRange{value, value, number->bits.has_value()}
                                    : ColumnRange{.gaps = true});
    }
  }
  ++piece.rows;
}

}  // namespace

void ColumnRange::join(const ColumnRange& other) {
  *this = {std::min(min, other.min), std::max(max, other.max), whole && other.whole,
           gaps || other.gaps};
}

void TextPiece::parse(const TextBody& body, std::string_view text, std::int64_t first_line,
                      std::int64_t most_rows) {
  const std::size_t columns = body.columns.size();
  rows = empty_rows = marked_rows = 0;
  values.resize(std::max(values.size(), (most_rows + 1) * columns));
  large_integers.clear();
  counts.clear();
  ranges.assign(columns, {});

  // The quick way reads a little past a line's end, so the body's last lines may not take it.
  const std::size_t room = std::max<std::ptrdiff_t>(body.text.end() - text.begin() - 8, 0);
  const bool plain = std::ranges::none_of(body.columns, &TextColumn::is_text);
  const char* plain_end = text.begin() + (plain ? text.substr(0, room).rfind('\n') + 1 : 0);
  Cells cells;
  std::int64_t line = first_line;
  for (const char* at = text.begin(); at < text.end(); ++line) {
    double* row = &values[rows * columns];
    const char* next =
        at < plain_end ? parse_plain_row(at, body.text.end(), body.dialect, columns, row) : nullptr;
    if (next != nullptr) {
      for (std::size_t column = 0; column < columns; ++column) include(ranges[column], row[column]);
      ++rows;
      at = next;
      continue;
    }
    const char* end = std::find(at, text.end(), '\n');
    parse_any_line(body, {at, end}, line, cells, *this);
    at = end == text.end() ? end : end + 1;
  }
}

}  // namespace pointmill
