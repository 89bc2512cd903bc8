#pragma once

#include <filesystem>

#include "formats/point_table.h"

namespace pointmill {

/// Whether the file starts like a scan that `read_scan_file` reads.
bool is_scan_file(const std::filesystem::path& path);

/// Knows the format by content, not by name. The table has the fields x, y and z.
PointTable read_scan_file(const std::filesystem::path& path);

}  // namespace pointmill
