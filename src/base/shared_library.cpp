#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "base/fail.h"

namespace pointmill {
namespace {

/// An installation keeps them in a folder of their own, where no other program takes them.
std::string beside_program(const std::string& name) {
  std::error_code ignored;
  const std::filesystem::path installed = own_folder() / "pointmill-formats" / name;
  return std::filesystem::exists(installed, ignored) ? installed : own_folder() / name;
}

void* open_library(const std::string& file) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL); }

}  // namespace

const std::filesystem::path& own_folder() {
  static const std::filesystem::path folder = [] {
    Dl_info info{};
    link_map* module = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&module),
            RTLD_DL_LINKMAP);
    // The program itself has no name there.
    const bool shared = module != nullptr && *module->l_name != '\0';
    std::error_code ignored;
    return std::filesystem::canonical(shared ? module->l_name : "/proc/self/exe", ignored)
        .parent_path();
  }();
  return folder;
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& files, const std::string& missing,
                             std::string oldest)
    : oldest_(std::move(oldest)) {
  std::string cause;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = open_library(file);
    if (handle_ != nullptr) return;
    // A file that is there usually fails for want of another, which the user must be told.
    std::error_code ignored;
    if (file.starts_with('/') && std::filesystem::exists(file, ignored)) {
      cause = fmt::format(" ({} did not load: {})", file, dlerror());
    }
  }
  fail("{}{}", missing, cause);
}

SharedLibrary::Symbol SharedLibrary::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{} lacks {}; update to {} or later", file_, name, oldest_);
  return {address};
}

std::vector<std::string> beside_program_or_installed(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  files.reserve(2 * names.size());
  for (const std::string& name : names) files.push_back(beside_program(name));
  files.insert(files.end(), names.begin(), names.end());
  return files;
}

void open_beside_program(const std::vector<std::string>& names) {
  for (const std::string& name : names) open_library(beside_program(name));
}

}  // namespace pointmill
