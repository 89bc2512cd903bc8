#include "formats/text_cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "formats/point_table.h"

namespace pointmill {
namespace {

constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::size_t longest_number = 400;  // As %f prints the largest double.

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

template <typename T>
bool parse_all(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

/// Where the cell that starts the text ends.
std::size_t end_of_cell(std::string_view text, char separator) {
  std::size_t at = 0;
  while (at < text.size() && text[at] == ' ') ++at;
  const bool quotes = at < text.size() && text[at] == '"';
  for (bool inside = false; at < text.size() && text[at] != '\n'; ++at) {
    if (quotes && text[at] == '"') inside = !inside;
    if (!inside && (separator == ' ' ? is_blank(text[at]) : text[at] == separator)) break;
  }
  return at;
}

std::string_view inside_quotes(std::string_view cell) {
  const bool quoted = cell.size() >= 2 && cell.front() == cell.back() &&
                      (cell.front() == '"' || cell.front() == '\'');
  return quoted ? cell.substr(1, cell.size() - 2) : cell;
}

std::optional<TextNumber> parse_plain(std::string_view text) {
  TextNumber number;
  if (!parse_all(text, number.value)) return std::nullopt;
  if (std::abs(number.value) < 0x1p53) return number;
  if (std::int64_t whole = 0; parse_all(text, whole)) number.bits = whole;
  if (std::uint64_t whole = 0; parse_all(text, whole)) number.bits = whole;
  return number;
}

/// The length of the mark between groups of thousands that starts the text, or 0.
std::size_t group_mark(std::string_view text) {
  for (const std::string_view mark : std::array<std::string_view, 7>{
           ",", ".", "'", " ", no_break_space, "\xE2\x80\xAF", "\xE2\x80\x99"}) {
    if (!text.starts_with(mark) || text.size() < mark.size() + 3) continue;
    if (std::ranges::all_of(text.substr(mark.size(), 3), is_digit)) return mark.size();
  }
  return 0;
}

/// As from_chars takes it. Empty if the marks are not those of a number.
std::string respelled(std::string_view text, char point) {
  std::string plain;
  if (constexpr std::string_view minus = "\xE2\x88\x92"; text.starts_with(minus)) {
    plain = "-";
    text.remove_prefix(minus.size());
  } else if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  const std::size_t decimals = text.find(point);
  for (std::size_t at = 0, digits = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool may_group = at < decimals && decimals < text.size() && digits > 0 && digits <= 3;
    if (const std::size_t mark = may_group ? group_mark(text.substr(at)) : 0) {
      if (is_digit(text[at + mark + 3])) return {};
      at += mark - 1;
      digits = 0;
      continue;
    }
    if (letter == '.' && point != '.') return {};
    if (letter == ',' && at + 1 == text.size()) return {};                    // A separator.
    const bool exponent = (letter == 'D' || letter == 'd') && decimals < at;  // Fortran's.
    plain += letter == point ? '.' : (exponent ? 'e' : letter);
    digits = is_digit(letter) ? digits + 1 : 0;
  }
  return plain;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_filler = [](unsigned char letter) { return letter <= ' '; };
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    while (!text.empty() && is_filler(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_filler(text.back())) text.remove_suffix(1);
    if (text.starts_with(no_break_space)) text.remove_prefix(no_break_space.size());
    if (text.ends_with(no_break_space)) text.remove_suffix(no_break_space.size());
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // Where files were joined.
  }
  return text;
}

bool is_comment(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('#')) return line.starts_with("//") || line.starts_with('%');
  // A row may start with a spreadsheet's error.
  constexpr std::array errors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  return std::ranges::none_of(errors, [&](const char* error) { return line.starts_with(error); });
}

bool is_only_a_mark(std::string_view cell) {
  return cell.find_first_not_of("#/%") == std::string_view::npos;
}

void split_cells(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  if (separator == ' ') line = trimmed(line);
  while (true) {
    const std::size_t end = end_of_cell(line, separator);
    const std::string_view cell = trimmed(line.substr(0, end));
    if (separator == ' ' && cell == "#" && !cells.empty()) return;
    cells.push_back(cell);
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
    while (separator == ' ' && !line.empty() && is_blank(line.front())) line.remove_prefix(1);
  }
}

std::string_view first_cell(std::string_view text, char separator) {
  return trimmed(text.substr(0, end_of_cell(text, separator)));
}

std::string unquoted(std::string_view cell) {
  const std::string_view inside = inside_quotes(cell);
  if (inside.size() == cell.size()) return std::string(cell);
  std::string text;
  for (std::size_t at = 0; at < inside.size(); ++at) {
    text += inside[at];
    if (inside.substr(at).starts_with("\"\"")) ++at;
  }
  return text;
}

bool is_empty(std::string_view cell) { return trimmed(inside_quotes(cell)).empty(); }

std::size_t count_filled(const Cells& cells) {
  std::size_t count = cells.size();
  while (count > 0 && is_empty(cells[count - 1])) --count;
  return count;
}

std::optional<TextNumber> parse_cell(std::string_view cell, char point) {
  cell = trimmed(inside_quotes(cell));
  if (cell.size() > longest_number) return std::nullopt;
  if (const auto number = point == '.' ? parse_plain(cell) : std::nullopt) return number;
  if (const auto number = parse_plain(respelled(cell, point))) return number;
  constexpr std::array<std::string_view, 11> gaps{
      "", "na", "n/a", "#n/a", "null", "none", "<na>", "1.#qnan", "-1.#qnan", "1.#ind", "-1.#ind"};
  if (std::ranges::count(gaps, lower_case(cell)) == 0) return std::nullopt;
  return TextNumber{std::numeric_limits<double>::quiet_NaN()};
}

bool is_number(std::string_view cell) {
  return !is_empty(cell) && (parse_cell(cell, '.') || parse_cell(cell, ','));
}

std::optional<std::int64_t> parse_count(const Cells& cells) {
  std::int64_t count = 0;
  if (count_filled(cells) != 1 || !parse_all(inside_quotes(cells[0]), count) || count < 0) {
    return std::nullopt;
  }
  return count;
}

}  // namespace pointmill
