#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "interpreter/parameters.h"

namespace pointmill::interpreter {
namespace {

using onnx::DataType;

Tensor constant(const Call& call) {
  if (call.node.attributes.size() != 1) fail("it needs exactly one attribute");
  const onnx::Attribute& value = call.node.attributes[0];
  if (value.tensor) return load(*value.tensor, call.folder);
  Tensor result;
  if (value.name.starts_with("value_int")) {
    result.type = DataType::int64;
    result.values.assign(value.integers.begin(), value.integers.end());
  } else if (value.name.starts_with("value_float")) {
    result.values.assign(value.reals.begin(), value.reals.end());
  } else {
    fail("a constant given as '{}' is not supported", value.name);
  }
  if (value.name.ends_with('s')) {
    result.shape = {std::ssize(result.values)};
  } else {
    result.values.resize(1);
  }
  return result;
}

Tensor constant_of_shape(const Call& call) {
  return filled(result_type(call.node, {}), call[0].integers(), fill_value(call));
}

Tensor range(const Call& call) {
  const double start = call[0].scalar();
  const double step = call[2].scalar();
  const Tensor count{.values = {std::max(std::ceil((call[1].scalar() - start) / step), 0.0)}};
  Tensor result = filled(call[0].type, count.integers());
  for (std::size_t at = 0; at < result.values.size(); ++at) {
    result.values[at] = start + static_cast<double>(at) * step;
  }
  return result;
}

Tensor eye_like(const Call& call) {
  const Shape& shape = call[0].shape;
  if (shape.size() != 2) fail("its input is not a matrix");
  const auto type = call.node.integer("dtype", static_cast<int>(call[0].type));
  const std::int64_t diagonal = call.node.integer("k", 0);
  Tensor result = filled(static_cast<DataType>(type), shape);
  for (std::int64_t at = 0; at < std::ssize(result.values); ++at) {
    if (at % shape[1] - at / shape[1] == diagonal) result.values[at] = 1;
  }
  return result;
}

}  // namespace

double fill_value(const Call& call) {
  const onnx::Attribute* value = call.node.find("value");
  return value != nullptr && value->tensor ? load(*value->tensor, call.folder).scalar() : 0;
}

Operators generating_operators() {
  return {{"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"EyeLike", eye_like},
          {"Range", range}};
}

}  // namespace pointmill::interpreter
