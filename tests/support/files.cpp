#include "support/files.h"

#include <cstdlib>
#include <system_error>

namespace pointmill::test {

std::filesystem::path shared_folder() {
  const char* chosen = std::getenv("POINTMILL_SHARED");
  return chosen != nullptr ? chosen : "../shared";
}

ScratchFolder::ScratchFolder() {
  std::string name = (std::filesystem::temp_directory_path() / "pointmill-test-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot make a scratch folder");
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (previous_) {
    setenv(name_, previous_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

}  // namespace pointmill::test
