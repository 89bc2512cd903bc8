#pragma once

#include <cstdint>
#include <span>

namespace pointmill {

/// Throws, naming the entry, unless `offset` holds the ends of clouds that cover `points` rows.
void check_offset(std::span<const std::int64_t> offset, std::int64_t points);

/// Throws the error for an entry known to be bad. `previous` is the entry before it, or 0.
[[noreturn]] void fail_offset(std::int64_t entry, std::int64_t value, std::int64_t previous,
                              std::int64_t points);

}  // namespace pointmill
