#pragma once

// Files that only save time. A missing, damaged or read-only cache is never an error.
// The folder is POINTMILL_CACHE, else pointmill under XDG_CACHE_HOME or ~/.cache.

#include <optional>
#include <string>
#include <string_view>

namespace pointmill::cuda {

/// 128 bits in hexadecimal. It guards against accidents, not against attacks.
std::string digest(std::string_view bytes);

std::optional<std::string> read_cache(const std::string& name);
void write_cache(const std::string& name, std::string_view contents);

}  // namespace pointmill::cuda
