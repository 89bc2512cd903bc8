#include "onnx/model.h"

#include <algorithm>

namespace pointmill::onnx {

bool is_floating(DataType type) {
  return type == DataType::float32 || type == DataType::float64 || type == DataType::float16 ||
         type == DataType::bfloat16;
}

int size_in_bytes(DataType type) {
  switch (type) {
    case DataType::uint8:
    case DataType::int8:
    case DataType::boolean: return 1;
    case DataType::uint16:
    case DataType::int16:
    case DataType::float16:
    case DataType::bfloat16: return 2;
    case DataType::float32:
    case DataType::int32:
    case DataType::uint32: return 4;
    case DataType::float64:
    case DataType::int64:
    case DataType::uint64: return 8;
    default: return 0;
  }
}

const Attribute* Node::find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

// Some writers leave out a field that is zero, so an attribute with no number in it is 0.
std::int64_t Node::integer(std::string_view attribute, std::int64_t otherwise) const {
  const Attribute* found = find(attribute);
  if (found == nullptr) return otherwise;
  return found->integers.empty() ? 0 : found->integers[0];
}

float Node::real(std::string_view attribute, float otherwise) const {
  const Attribute* found = find(attribute);
  if (found == nullptr) return otherwise;
  return found->reals.empty() ? static_cast<float>(integer(attribute, 0)) : found->reals[0];
}

std::string Node::text(std::string_view attribute, std::string_view otherwise) const {
  const Attribute* found = find(attribute);
  return found == nullptr ? std::string(otherwise) : found->text;
}

std::vector<std::int64_t> Node::integers(std::string_view attribute) const {
  const Attribute* found = find(attribute);
  return found == nullptr ? std::vector<std::int64_t>() : found->integers;
}

const std::string& Node::label() const {
  return name.empty() && !outputs.empty() ? outputs[0] : name;
}

}  // namespace pointmill::onnx
