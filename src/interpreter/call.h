#pragma once

#include <map>
#include <string_view>

#include "interpreter/tensor.h"

namespace pointmill::interpreter {

/// A request for one output of a node.
struct Call {
  const onnx::Node& node;
  int opset;
  const std::filesystem::path& folder;  ///< Of the model's external data.
  std::vector<const Tensor*> inputs;    ///< Null for one that is omitted or not known.
  std::size_t output = 0;

  bool has(std::size_t input) const;
  /// Throws if the input is omitted or not known.
  const Tensor& operator[](std::size_t input) const;
  /// A list that older opsets give as an attribute and newer ones as an input. May be empty.
  Integers integers(std::string_view attribute, std::size_t input) const;
  /// The attribute "axis", counted from the front.
  int axis(std::int64_t otherwise, std::size_t rank) const;
};

using Operator = Tensor (*)(const Call&);
using Operators = std::map<std::string_view, Operator>;

// One file each.
Operators elementwise_operators();
Operators generating_operators();
Operators indexing_operators();
Operators reducing_operators();
Operators reshaping_operators();

/// Null if the interpreter does not have it.
Operator find_operator(const onnx::Node& node);

/// The element type of a node's first output, from those of its inputs.
onnx::DataType result_type(const onnx::Node& node, const std::vector<onnx::DataType>& inputs);

}  // namespace pointmill::interpreter
