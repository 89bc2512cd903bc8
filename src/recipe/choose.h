#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/json_node.h"

namespace pointmill {

/// The words are in the order of the enumerators.
template <typename Choice>
Choice choose(const JsonNode& node, std::initializer_list<std::string_view> words,
              std::string_view other = "") {
  std::string list;
  for (int index = 0; const std::string_view word : words) {
    const std::string quoted = fmt::format("\"{}\"", word);
    if (node.dump() == quoted) return static_cast<Choice>(index);
    list += (index++ > 0 ? ", " : "") + quoted;
  }
  node.expected(fmt::format("one of {}{}", list, other));
}

}  // namespace pointmill
