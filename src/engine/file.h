#pragma once

// The sections of an engine file. See docs/engines.md.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/build.h"

namespace pointmill {

/// Every product of its program has a precision.
struct EngineFile : Blueprint {
  std::string release;
  std::string device;  ///< From `stored_kind`.
  std::string hardware;
  std::int64_t bytes = 0;  ///< Set by reading.
};

/// "cuda" or "cpu"
std::string stored_kind(Device device);

std::string write_engine_file(const EngineFile& file);
EngineFile parse_engine_file(std::string_view bytes);
/// Its errors name the file.
EngineFile read_engine_file(const std::filesystem::path& path);

/// Its own program, and then each that it can fall back to.
std::vector<Program> programs_that_may_run(const Blueprint& planned, Device device);

/// What `Engine::save` writes. For a GPU, it compiles the kernels that the engine may come to need.
std::string engine_file_bytes(const Engine& engine);

}  // namespace pointmill
