#include "backend/cuda/runtime/library.h"

#include <algorithm>
#include <cstdlib>

#include "backend/cuda/runtime/driver.h"
#include "base/fail.h"

namespace pointmill::cuda {

// A driver runs code of its own major version or older, so those are tried first.
std::vector<std::string> toolkit_files(const char* stem, const char* variable) {
  if (const char* chosen = std::getenv(variable)) return {chosen};
  int version = 13000;
  try {
    version = driver_version();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Compiling needs no driver.
  }
  std::vector<std::string> files;
  const char* toolkit = std::getenv("CUDA_HOME");
  for (int major = std::max(version / 1000, 12); major >= 12; --major) {
    const std::string name = fmt::format("{}.{}", stem, major);
    files.push_back(name);
    // NVIDIA's Python packages, beside ours.
    const std::filesystem::path packages = own_folder().parent_path() / "nvidia";
    files.push_back(packages / fmt::format("cu{}", major) / "lib" / name);
    files.push_back(packages / "cuda_nvrtc" / "lib" / name);
    files.push_back(fmt::format("{}/lib64/{}", toolkit ? toolkit : "/usr/local/cuda", name));
  }
  return files;
}

}  // namespace pointmill::cuda
