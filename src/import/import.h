#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "program/program.h"

namespace pointmill {

/// The network in an ONNX file, or in a folder that holds exactly one. `notes` gets what may not
/// carry over from a fixed-shape export to clouds of other sizes.
Program import_model(const std::filesystem::path& path, std::vector<std::string>* notes = nullptr);

}  // namespace pointmill
