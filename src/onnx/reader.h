#pragma once

#include <filesystem>

#include "onnx/model.h"

namespace pointmill::onnx {

/// Reads a model's structure. Tensors stay in the file until `read_values` asks for them.
Model read_model(const std::filesystem::path& path);

}  // namespace pointmill::onnx
