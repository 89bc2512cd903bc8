#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/ply_header.h"
#include "formats/scan_file.h"

namespace pointmill {

constexpr std::string_view ply_format = "PLY";

/// What it takes, beside the fields, to write a PLY file back with nothing lost.
struct PlyLayout {
  PlyHeader header;
  std::size_t vertex = 0;              ///< Which element holds the points.
  std::vector<std::string_view> rows;  ///< For each element, in little-endian binary.
  std::map<std::string, std::vector<std::string_view>> lists;  ///< Each point's, by property.
};

bool is_ply(std::string_view file);
/// Whether it is binary, under a header whose lines end with a carriage return alone.
bool is_binary_ply_with_returns(std::string_view file);

/// The table may point into `file`. Errors do not name the file.
PointTable parse_ply(std::string_view file);

/// A table from a PLY file keeps its encoding, comments, lists and other elements.
std::vector<std::string> write_ply(const ScanOutput& output);

}  // namespace pointmill
