#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "pointmill/error.h"

namespace pointmill {

namespace detail {
struct ScanAccess;
}
struct PointTable;

struct ReadOptions {
  /// Names for the columns of a file that has none, or other ones, such as "x,y,z,-,intensity".
  std::string columns;
  /// The most bytes that the whole process may have resident, mapped files included, while the scan
  /// is read, labelled and written. 0 allows half of what is free.
  std::int64_t memory = 0;
  /// For what does not fit. By default, the first of $TMPDIR, /var/tmp and /tmp that is on a disk.
  std::filesystem::path temporary_folder;
  /// For reading, inspecting and writing the scan. 0 takes every core that the process may use.
  int threads = 0;
};

/// The points of a scan in any format, with all their fields. Immutable: copies share it.
/// A binary file is mapped, and must not be changed in place while its Scan lives.
class Scan {
 public:
  static Scan read(const std::filesystem::path& path, const ReadOptions& options = {});
  /// Whether its content or its name is that of a scan.
  static bool recognises(const std::filesystem::path& path);

  std::int64_t size() const;

 private:
  friend struct detail::ScanAccess;
  Scan() = default;
  std::shared_ptr<const PointTable> data_;
};

}  // namespace pointmill
