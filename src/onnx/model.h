#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"

namespace pointmill::onnx {

/// The numbers are those of TensorProto.DataType. A file may hold others.
enum class DataType : std::int32_t {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
};

bool is_floating(DataType type);
/// 0 for a type that is not listed above.
int size_in_bytes(DataType type);

/// A tensor as the file has it. `read_values` decodes it.
struct StoredTensor {
  std::string name;
  DataType type = DataType::undefined;
  std::vector<std::int64_t> shape;
  std::string_view message;  ///< Its TensorProto, in the model's file.
};

struct Graph;

struct Attribute {
  std::string name;
  std::string reference;  ///< In a function's body: the caller's attribute that this stands for.
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::string text;
  std::optional<StoredTensor> tensor;
  std::shared_ptr<const Graph> graph;
};

struct Node {
  std::string name;
  std::string domain;  ///< Empty for the standard operators.
  std::string type;
  std::string overload;
  std::vector<std::string> inputs;  ///< An omitted one is empty.
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;

  const Attribute* find(std::string_view attribute) const;
  std::int64_t integer(std::string_view attribute, std::int64_t otherwise) const;
  float real(std::string_view attribute, float otherwise) const;
  std::string text(std::string_view attribute, std::string_view otherwise) const;
  /// Empty if there is no such attribute.
  std::vector<std::int64_t> integers(std::string_view attribute) const;
  /// Its name, or else its first output's.
  const std::string& label() const;
};

struct Dimension {
  std::optional<std::int64_t> size;  ///< None if it is dynamic.
  std::string name;
};

struct ValueInfo {
  std::string name;
  DataType type = DataType::undefined;
  std::optional<std::vector<Dimension>> shape;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

/// An operator that the model defines.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  int opset = 0;
  std::vector<Attribute> defaults;
  Graph body;
};

struct Model {
  int opset = 0;  ///< Of the standard operators.
  Graph graph;
  std::vector<Function> functions;
  std::filesystem::path folder;            ///< Where its external data is.
  std::shared_ptr<const MappedFile> file;  ///< Keeps the tensors' messages alive.
};

}  // namespace pointmill::onnx
