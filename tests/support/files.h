#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <optional>
#include <string>

#include "pointmill/error.h"

namespace pointmill::test {

/// The folder of real rooms, models and expected results: POINTMILL_SHARED, or ../shared.
std::filesystem::path shared_folder();

#define SKIP_WITHOUT_SHARED()                                       \
  if (!std::filesystem::exists(::pointmill::test::shared_folder())) \
  GTEST_SKIP() << "needs " << ::pointmill::test::shared_folder()

/// Matches a function that throws an Error with `text` in its message.
inline auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

/// An empty folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Sets an environment variable for as long as this object lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace pointmill::test
