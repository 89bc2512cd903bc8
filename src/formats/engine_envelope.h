#pragma once

// What every format of engine file shares: the magic, the format's number, the size and the
// checksum. So any release can tell a damaged file from a newer one.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace pointmill {

constexpr std::uint32_t engine_format = 1;

/// By its content, even if it is damaged. False for what cannot be read.
bool is_engine_file(const std::filesystem::path& path);

std::string seal_engine(std::string_view body, std::uint32_t format = engine_format);
/// The body, unless the file is damaged or of another format.
std::string_view unseal_engine(std::string_view file);

}  // namespace pointmill
