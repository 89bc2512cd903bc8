#pragma once

// The vertices of meshes, as scans. Errors do not name the file.

#include <array>

#include "formats/scan_file.h"
#include "formats/text_lines.h"

namespace pointmill {

bool is_obj(std::string_view file);
PointTable read_obj(const ScanInput& input);

bool is_off(std::string_view file);
PointTable read_off(const ScanInput& input);

bool is_stl(std::string_view file);
/// Equal corners are one point, in the order in which they first come.
PointTable read_stl(const ScanInput& input);

/// The rest of the line, up to a comment. Replaces `numbers`.
void take_numbers(TextLines& lines, std::vector<double>& numbers);

/// Fills a table with rows of float64.
class VertexRows {
 public:
  VertexRows(const std::vector<std::string>& names, std::int64_t most, PointTable& table);

  /// Numbers that are missing at the end are NaN.
  void add(std::span<const double> numbers);

 private:
  PointTable& table_;
  char* next_;
};

/// Sums directions at each vertex, and gives their unit vectors as the fields nx, ny and nz.
class VertexNormals {
 public:
  VertexNormals(std::size_t most, PointTable& table);

  void add(std::int64_t vertex, const std::array<double, 3>& direction);
  /// Its normal times its area. Returns whether it has any.
  bool add_triangle(const std::array<std::int64_t, 3>& vertices,
                    const std::array<std::array<double, 3>, 3>& corners);
  /// Once the table has its size and its other fields. A vertex with no direction gets 0.
  void finish();

 private:
  PointTable& table_;
  std::array<double, 3>* sums_;
};

/// Gives back memory now and then. Call it for each line.
void release_lines(const TextLines& lines, const PointTable& table);

}  // namespace pointmill
