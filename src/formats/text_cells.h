#pragma once

// The cells of one line of a table in text.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

struct TextDialect {
  char separator = ' ';  ///< A space stands for any run of spaces and tabs.
  char point = '.';      ///< The decimal mark.
};

using Cells = std::vector<std::string_view>;

std::string_view trimmed(std::string_view text);
bool is_comment(std::string_view line);
/// Whether the first cell of a comment has nothing after its `#`, `//` or `%`.
bool is_only_a_mark(std::string_view cell);

/// Replaces `cells`. They are trimmed, and keep their quotes.
void split_cells(std::string_view line, char separator, Cells& cells);
/// The cell at the start of `text`, which may go on for many lines.
std::string_view first_cell(std::string_view text, char separator);
std::string unquoted(std::string_view cell);
bool is_empty(std::string_view cell);
/// How many there are, without the empty ones at the end.
std::size_t count_filled(const Cells& cells);

struct TextNumber {
  double value = 0;
  std::optional<std::uint64_t> bits;  ///< Of an integer that a double would round.
};

/// Empty cells, and words such as NA, are NaN. Thousands may be grouped only before a decimal mark.
std::optional<TextNumber> parse_cell(std::string_view cell, char point);
/// With either decimal mark, and not empty.
bool is_number(std::string_view cell);
/// The count, if the line has nothing else.
std::optional<std::int64_t> parse_count(const Cells& cells);

}  // namespace pointmill
