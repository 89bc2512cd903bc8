#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pointmill {

constexpr std::size_t digest_length = 32;

/// XXH3's 128 bits in hexadecimal. It guards against accidents, not against attacks.
std::string digest(std::string_view bytes);

}  // namespace pointmill
