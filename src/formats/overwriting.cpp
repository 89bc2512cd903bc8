#include "formats/overwriting.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "formats/checkpoint/checkpoint.h"
#include "formats/scan_file.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

using Identity = std::pair<dev_t, ino_t>;

std::optional<Identity> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Identity(status.st_dev, status.st_ino);
}

bool is_data(const fs::path& file) {
  return file.extension() == ".onnx" || has_checkpoint_name(file) ||
         file.filename() == "config.json" || is_scan_file(file);
}

}  // namespace

void refuse_overwriting(Paths outputs, Paths inputs) {
  std::map<std::optional<Identity>, const fs::path*> existing;
  // "new/../room.ply" does not exist until its folder is made.
  for (const fs::path& output : outputs) existing.emplace(identity_of(real_path(output)), &output);
  existing.erase(std::nullopt);
  if (existing.empty()) return;
  const auto check = [&](const fs::path& input, bool named) {
    const auto found = existing.find(identity_of(input));
    if (found == existing.end() || !(named || is_data(input))) return;
    fail("the output '{}' would overwrite the input '{}'; choose another name",
         found->second->string(), input.string());
  };
  for (const fs::path& input : inputs) {
    check(input, true);
    std::error_code not_a_folder;
    for (const auto& entry : fs::directory_iterator(input, not_a_folder)) check(entry, false);
  }
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(whole, error);
  if (error) real = whole.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace pointmill
