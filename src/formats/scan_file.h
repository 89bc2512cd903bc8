#pragma once

// Every format of scans, by one table in scan_formats.cpp.

#include <filesystem>

#include "formats/point_table.h"
#include "pointmill/scan.h"

namespace pointmill {

/// What a format's reader gets. Its errors do not name the file.
struct ScanInput {
  std::filesystem::path path;
  std::string_view bytes;  ///< Mapped. The table may point into them.
  const ReadOptions& options;
};

/// What a format's writer gets: the table's fields, then `added`, which replace fields of the same
/// names. It returns a warning for each thing that the format cannot hold. The table may be a
/// `selection`, which has no faces and is not organised.
struct ScanOutput {
  std::filesystem::path path;
  const PointTable& table;
  std::vector<Field> added;

  /// All that are to be written.
  std::vector<Field> fields() const;
};

/// Whether the content or the name is that of a scan, or the path is a folder that is one scan.
bool is_scan_file(const std::filesystem::path& path);

/// The scans directly in a folder, sorted, or the folder itself if it is one scan. It passes over
/// hidden files, and those such as README.txt that only have a scan's extension.
std::vector<std::filesystem::path> list_scan_files(const std::filesystem::path& folder);

/// Knows the format by content first, and by name second. The table has the fields x, y and z.
PointTable read_scan_file(const std::filesystem::path& path, const ReadOptions& options = {});
/// Calls `make` within the limits of the options, and checks what any scan must have.
PointTable make_scan(const std::string& name, const ReadOptions& options,
                     const std::function<PointTable()>& make);

/// Whether the path's extension, in any letter case, names a format that can be written.
bool can_write_scan(const std::filesystem::path& path);
/// In that format. The file appears whole or not at all. Returns what it could not hold.
std::vector<std::string> write_scan_file(const ScanOutput& output);

}  // namespace pointmill
