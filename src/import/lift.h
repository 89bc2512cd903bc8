#pragma once

#include <string>
#include <vector>

#include "onnx/model.h"
#include "program/program.h"

namespace pointmill::lifting {

/// The Program that computes what the model does for each cloud. docs/models.md has the rules.
Program lift(const onnx::Model& model, std::vector<std::string>& notes);

}  // namespace pointmill::lifting
