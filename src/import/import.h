#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnx/model.h"
#include "program/program.h"

namespace pointmill {

/// The ONNX file or checkpoint at `path`, or in that folder, which must hold exactly one. A file of
/// another kind that people take for a model gets a message of its own.
std::filesystem::path find_model_file(const std::filesystem::path& path);
/// The same, for work that cannot start from a checkpoint.
std::filesystem::path find_onnx_file(const std::filesystem::path& path);
onnx::Model read_onnx(const std::filesystem::path& path);

/// The network in such a file. `notes` gets what may not carry over from a fixed-shape export to
/// clouds of other sizes, and `signature` what `write_signature` makes of its layouts.
Program import_model(const std::filesystem::path& path, std::vector<std::string>* notes = nullptr,
                     std::string* signature = nullptr);

}  // namespace pointmill
