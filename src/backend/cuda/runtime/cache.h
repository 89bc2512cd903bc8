#pragma once

// Files that only save time. A missing, damaged or read-only cache is never an error.
// The folder is POINTMILL_CACHE, else pointmill under XDG_CACHE_HOME or ~/.cache.

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace pointmill::cuda {

/// Contents by name. An engine file carries some, and they are looked at before the folder.
using CacheEntries = std::map<std::string, std::string>;

std::optional<std::string> read_cache(const std::string& name);
void write_cache(const std::string& name, std::string_view contents);

}  // namespace pointmill::cuda
