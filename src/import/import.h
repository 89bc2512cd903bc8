#pragma once

#include <filesystem>

#include "program/program.h"

namespace pointmill {

/// The network in an ONNX file, or in a folder that holds exactly one.
Program import_model(const std::filesystem::path& path);

}  // namespace pointmill
