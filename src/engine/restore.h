#pragma once

// From an engine file to an engine on the device at hand.

#include <filesystem>

#include "pointmill/engine.h"
#include "pointmill/inspect.h"

namespace pointmill {

Engine restore_engine(const std::filesystem::path& path, const EngineOptions& options);
ModelReport inspect_engine_file(const std::filesystem::path& path, const EngineOptions& options);

}  // namespace pointmill
