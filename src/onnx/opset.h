#pragma once

#include "onnx/model.h"

namespace pointmill::onnx {

/// Rewrites the nodes whose operators have changed since the model's opset, at every depth, so that
/// they mean the same. Calls of functions must be inlined. It does nothing unless `opset` is later,
/// and throws, naming the node, if one has no such form.
void raise_opset(Model& model, int opset);

/// Whether a BatchNormalization uses its batch's statistics. Before opset 14, naming any further
/// output asks for that.
bool is_training(const Node& norm, int opset);

}  // namespace pointmill::onnx
