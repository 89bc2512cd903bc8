#pragma once

// The sections of an engine file. See docs/engines.md.

#include <cstdint>
#include <filesystem>
#include <string>

#include "engine/build.h"

namespace pointmill {

/// Every product of its program has a precision.
struct EngineFile : Blueprint {
  std::string release;
  std::string device;  ///< The kind, as `--device` names it.
  std::string hardware;
  std::int64_t bytes = 0;  ///< Set by reading.
};

std::string write_engine_file(const EngineFile& file);
EngineFile parse_engine_file(std::string_view bytes);
/// Its errors name the file.
EngineFile read_engine_file(const std::filesystem::path& path);

/// What `Engine::save` writes. For a GPU, it compiles the kernels that the engine may come to need.
std::string engine_file_bytes(const Engine& engine);

}  // namespace pointmill
