#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pointmill {

/// A shared library that is opened at run time, and stays open.
class SharedLibrary {
 public:
  /// Opens the first of `files` that loads. Throws `missing` if none does. `oldest` is the first
  /// release that has every symbol, such as "CUDA 12".
  SharedLibrary(const std::vector<std::string>& files, const std::string& missing,
                std::string oldest);

  /// Converts to whichever pointer it initialises.
  struct Symbol {
    void* address;
    template <typename Target>
    operator Target*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Target*>(address);
    }
  };
  Symbol operator[](const char* name) const;

 private:
  std::string oldest_;
  std::string file_;
  void* handle_ = nullptr;
};

/// That of the program, or of the shared library that this code is in.
const std::filesystem::path& own_folder();

/// Paths for each of `names` in that folder, then the names alone for the system to find.
std::vector<std::string> beside_program_or_installed(const std::vector<std::string>& names);

/// Opens those of `names` that are in that folder, where a library that needs them would
/// not look.
void open_beside_program(const std::vector<std::string>& names);

}  // namespace pointmill
