#pragma once

#include <fmt/core.h>

#include <utility>

#include "pointmill/error.h"

namespace pointmill {

/// Throws an Error. Name the cause and the remedy; start in lower case and end with no full stop.
template <typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

}  // namespace pointmill
