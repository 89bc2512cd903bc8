#include "interpreter/call.h"

#include <set>

#include "base/fail.h"

namespace pointmill::interpreter {

bool Call::has(std::size_t input) const {
  return input < node.inputs.size() && !node.inputs[input].empty();
}

const Tensor& Call::operator[](std::size_t input) const {
  if (!has(input)) fail("it lacks input {}", input);
  if (inputs[input] == nullptr) {
    fail("its input '{}' has to be a constant, but depends on the data or its size",
         node.inputs[input]);
  }
  return *inputs[input];
}

Integers Call::integers(std::string_view attribute, std::size_t input) const {
  return has(input) ? (*this)[input].integers() : node.integers(attribute);
}

int Call::axis(std::int64_t otherwise, std::size_t rank) const {
  return static_cast<int>(
      resolve_index(node.integer("axis", otherwise), static_cast<std::int64_t>(rank)));
}

Operator find_operator(const onnx::Node& node) {
  static const Operators operators = [] {
    Operators all;
    for (const auto family : {elementwise_operators, generating_operators, indexing_operators,
                              reducing_operators, reshaping_operators}) {
      all.merge(family());
    }
    return all;
  }();
  const auto found = operators.find(node.type);
  return node.domain.empty() && found != operators.end() ? found->second : nullptr;
}

onnx::DataType result_type(const onnx::Node& node, const std::vector<onnx::DataType>& inputs) {
  static const std::set<std::string_view> tests{"Equal",       "Greater", "GreaterOrEqual", "Less",
                                                "LessOrEqual", "IsNaN",   "IsInf"};
  const std::string& type = node.type;
  if (tests.contains(type)) return onnx::DataType::boolean;
  if (type == "ArgMax" || type == "ArgMin") return onnx::DataType::int64;
  if (type == "Cast") return static_cast<onnx::DataType>(node.integer("to", 0));
  if (type == "ConstantOfShape") {
    const onnx::Attribute* value = node.find("value");
    return value != nullptr && value->tensor ? value->tensor->type : onnx::DataType::float32;
  }
  const std::size_t like = type == "OneHot" ? 2 : (type == "Where" || type == "CastLike" ? 1 : 0);
  return like < inputs.size() ? inputs[like] : onnx::DataType::undefined;
}

}  // namespace pointmill::interpreter
