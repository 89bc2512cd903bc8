#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "onnx/model.h"
#include "pointmill/error.h"

namespace pointmill::interpreter {

using Integers = std::vector<std::int64_t>;
using Shape = Integers;

/// Shapes that do not fit together: the graph cannot run at these sizes.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// Row-major elements of any type, each held as a double.
struct Tensor {
  onnx::DataType type = onnx::DataType::float32;
  Shape shape;
  std::vector<double> values;

  /// Saturates, so that the INT64_MAX of an open-ended slice stays past every end.
  Integers integers() const;
  /// The value of a tensor with one element.
  double scalar() const;
};

Tensor load(const onnx::StoredTensor& stored, const std::filesystem::path& folder);
/// Checks the size before it allocates.
Tensor filled(onnx::DataType type, Shape shape, double value = 0);

/// Throws on a negative size or an overflow.
std::int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);
/// A negative axis or index counts from the end.
std::int64_t resolve_index(std::int64_t index, std::int64_t size);
Shape broadcast_shape(const Shape& first, const Shape& second);

Integers row_major_strides(const Shape& shape);
/// For each position of `shape` in row-major order, the sum of its indices times `strides`.
std::vector<int> strided_offsets(const Shape& shape, const Integers& strides);
/// A tensor of `shape` that reads `source` with `strides`.
Tensor strided(const Tensor& source, Shape shape, const Integers& strides);
Tensor expand(const Tensor& source, const Shape& shape);

}  // namespace pointmill::interpreter
