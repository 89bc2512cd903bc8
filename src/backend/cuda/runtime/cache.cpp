#include "backend/cuda/runtime/cache.h"

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "base/atomic_file.h"
#include "base/digest.h"
#include "base/mapped_file.h"
#include "pointmill/error.h"

namespace pointmill::cuda {
namespace {

// Empty if there is no place for one.
std::filesystem::path cache_folder() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  };
  if (auto chosen = variable("POINTMILL_CACHE"); !chosen.empty()) return chosen;
  if (const auto base = variable("XDG_CACHE_HOME"); !base.empty()) return base / "pointmill";
  if (const auto home = variable("HOME"); !home.empty()) return home / ".cache/pointmill";
  return {};
}

}  // namespace

std::optional<std::string> read_cache(const std::string& name) {
  if (cache_folder().empty()) return std::nullopt;
  try {
    const MappedFile file(cache_folder() / name);
    if (file.bytes().size() < digest_length) return std::nullopt;
    const std::string_view contents = file.bytes().substr(digest_length);
    if (!file.bytes().starts_with(digest(contents))) return std::nullopt;
    return std::string(contents);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_cache(const std::string& name, std::string_view contents) {
  if (cache_folder().empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(cache_folder(), ignored);
  try {
    AtomicFile file(cache_folder() / name);
    file.write(digest(contents));
    file.write(contents);
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The next run does the work again.
  }
}

}  // namespace pointmill::cuda
