#pragma once

#include <filesystem>
#include <memory>

#include "base/fail.h"
#include "base/mapped_file.h"

namespace pointmill {

/// Calls `parse` with the mapped file, and puts the file's name in front of what it throws.
template <typename Parse>
auto read_file(const std::filesystem::path& path, const Parse& parse) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    return parse(file);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path.string(), error.what());
  }
}

}  // namespace pointmill
