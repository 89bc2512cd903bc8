#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "pointmill/error.h"
#include "pointmill/tensor.h"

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

/// Such as "500M", "1.5G" or "2GiB". K, M, G and T are powers of 1000, and with "iB" of 1024.
std::int64_t parse_bytes(std::string_view text);

/// The points of a scan in any format, with all their fields. Immutable: copies share it.
/// A binary file is mapped, and must not be changed in place while its Scan lives.
class Scan {
 public:
  static Scan read(const std::filesystem::path& path, const ReadOptions& options = {});
  /// Copies arrays that are named as those of an NPZ file are: "coord" and "color", or "x", "y" and
  /// "z", or a single one with all columns. `stream` is that of any on a GPU.
  static Scan from_arrays(const std::vector<NamedTensor>& arrays, const ReadOptions& options = {},
                          void* stream = nullptr);
  /// Whether its content or its name is that of a scan.
  static bool recognises(const std::filesystem::path& path);

  std::int64_t size() const;
  /// The names of those that hold numbers.
  std::vector<std::string> fields() const;
  /// A copy of one, in its own type. Other tools' spellings are found too.
  TensorView field(const std::string& name) const;

 private:
  friend struct detail::ScanAccess;
  Scan() = default;
  std::shared_ptr<const PointTable> data_;
};

}  // namespace pointmill
