#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "formats/stored_number.h"

namespace pointmill {

static_assert(std::endian::native == std::endian::little, "files are mapped without conversion");

inline std::size_t size_of(Scalar type) {
  return with_type(type, [](auto zero) { return sizeof zero; });
}

inline bool is_integer(Scalar type) {
  return with_type(type, [](auto zero) { return std::is_integral_v<decltype(zero)>; });
}

/// As NumPy spells it: "uint8", "float32".
std::string_view name_of(Scalar type);

/// Turns `count` numbers that are `stride` bytes apart to the other byte order.
void swap_bytes(Scalar type, char* bytes, std::size_t stride, std::size_t count);

}  // namespace pointmill
