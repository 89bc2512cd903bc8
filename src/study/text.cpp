#include "study/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

namespace pointmill::studies {
namespace {

bool continues(char byte) { return (byte & 0xc0) == 0x80; }

struct Character {
  std::size_t bytes = 1;
  bool shown = false;
};

Character first_character(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(first);
  if (length == 0) return {1, first >= ' ' && first != 127};
  if (length == 1 || length > std::min<std::size_t>(text.size(), 4)) return {};
  char32_t code = first & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues(byte)) return {};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};
  const auto within = [&](char32_t low, char32_t high) { return code >= low && code <= high; };
  const bool valid = within(least[length - 2], 0x10ffff) && !within(0xd800, 0xdfff);
  return {length, valid && !within(0x2028, 0x202e) && !within(0x2066, 0x2069)};
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [bytes, shown] = first_character(text);
    result += shown ? text.substr(0, bytes) : "\ufffd";
    text.remove_prefix(bytes);
  }
  return result;
}

std::string escape_html(std::string_view text) {
  std::string result;
  for (const char byte : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(byte) != std::string_view::npos;
    result += special ? fmt::format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
  }
  return result;
}

std::size_t characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues);
}

std::string title_of(Precision precision) {
  std::string title = to_string(precision);
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  return title;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string figure(double number) {
  const double size = std::abs(number);
  if (size == 0) return "0";
  if (!(size >= 1e-3 && size < 1e9)) return fmt::format("{:.1e}", number);
  if (size >= 100) return fmt::to_string(fmt::group_digits(std::llround(number)));
  return fmt::format("{:.{}f}", number, 2 - static_cast<int>(std::floor(std::log10(size))));
}

std::string describe(const Workload& workload) {
  return counted(workload.clouds, "cloud") + " of " + counted(workload.points, "point");
}

std::string describe(const Budget& budget) {
  std::vector<std::string> limits;
  if (budget.min_agreement) {
    limits.push_back(fmt::format("at least {}% agreement with FP32", *budget.min_agreement));
  }
  if (budget.max_accuracy_drop) {
    limits.push_back(fmt::format("at most {} points of accuracy lost", *budget.max_accuracy_drop));
  }
  if (budget.max_error) {
    limits.push_back(fmt::format("a relative error of at most {:g}%", 100 * *budget.max_error));
  }
  return fmt::to_string(fmt::join(limits, " and "));
}

}  // namespace pointmill::studies
