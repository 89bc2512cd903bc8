#pragma once

#include <filesystem>
#include <string_view>

namespace pointmill {

/// A file that appears whole, at `commit`, or not at all. Until then `path` is untouched.
/// Where the file system allows, it has no name before that, so even a kill leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  ///< `path_`, or what it links to.
  std::filesystem::path temporary_;
  bool named_ = false;  ///< Whether `temporary_` exists.
  int descriptor_ = -1;
};

}  // namespace pointmill
