#include "backend/cuda/runtime/library.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace pointmill::cuda {

Library::Library(const std::vector<std::string>& files, const std::string& missing) {
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  fail("{}", missing);
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{} lacks {}; update to CUDA 12 or later", file_, name);
  return {address};
}

}  // namespace pointmill::cuda
