#pragma once

#include "onnx/model.h"
#include "program/program.h"

namespace pointmill::lifting {

/// The Program that computes what the model does for each cloud. docs/models.md has the rules.
Program lift(const onnx::Model& model);

}  // namespace pointmill::lifting
