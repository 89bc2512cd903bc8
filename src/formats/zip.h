#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

/// In place of a size or place that needs more than 32 bits.
constexpr std::uint64_t see_zip64 = 0xffffffff;

/// A file in a zip archive. It points into the archive's bytes.
struct ZipMember {
  std::string name;
  std::string_view packed;
  bool deflated = false;
  std::uint64_t size = 0;  ///< Unpacked.
  std::uint32_t checksum = 0;
};

bool is_zip(std::string_view file);

/// Reads zip and zip64. Errors do not name the archive.
std::vector<ZipMember> list_zip(std::string_view file);

/// A member's bytes, checked: in place, or in room from `allocate` if it is deflated. It calls
/// `pause` every few megabytes.
std::string_view unpack(const ZipMember& member,
                        const std::function<std::span<char>(std::size_t)>& allocate,
                        const std::function<void()>& pause);

}  // namespace pointmill
