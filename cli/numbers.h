#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <string>

#include "pointmill/error.h"

namespace pointmill::cli {

/// CLI11's own conversion reads 010 as eight, and lets -1 wrap around.
template <typename Number>
Number parse_number(const std::string& text, Number lowest, Number highest) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == '\0' && value >= lowest && value <= highest) return value;
  throw Error(fmt::format("'{}' is not a {}number from {} to {}", text,
                          std::is_integral_v<Number> ? "whole " : "", lowest, highest));
}

}  // namespace pointmill::cli
