#pragma once

// From an engine file to an engine on the device at hand.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/file.h"

namespace pointmill {

/// Widens the layers whose precision is not among those of the device. If the plan was made for
/// another device, it returns what to tell the user.
std::optional<std::string> fit_to_device(EngineFile& file, Device device,
                                         const std::vector<Precision>& precisions);

Engine restore_engine(const std::filesystem::path& path, const EngineOptions& options);
ModelReport inspect_engine_file(const std::filesystem::path& path, const EngineOptions& options);

}  // namespace pointmill
