#pragma once

#include <filesystem>
#include <vector>

#include "onnx/model.h"

namespace pointmill::onnx {

/// A tensor's elements in row-major order. External data has to be inside `folder`.
/// Integers past 2^53 are rounded.
std::vector<double> read_values(const StoredTensor& tensor, const std::filesystem::path& folder);

}  // namespace pointmill::onnx
