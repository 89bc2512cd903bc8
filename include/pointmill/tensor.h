#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "pointmill/error.h"
#include "pointmill/options.h"

namespace pointmill {

/// Named as NumPy and PyTorch name them.
enum class NumberType {
  float32,
  float64,
  float16,
  bfloat16,
  float8_e4m3fn,
  float8_e5m2,
  float8_e4m3fnuz,
  float8_e5m2fnuz,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,  ///< "bool"
};
NumberType parse_number_type(std::string_view text);
std::string to_string(NumberType type);
/// In bytes.
int size_of(NumberType type);
bool is_integer(NumberType type);

using Extents = std::vector<std::int64_t>;

/// Numbers of any type and layout, on the host or a GPU, with at most 6 axes. Copies share them.
struct TensorView {
  void* data = nullptr;
  NumberType type = NumberType::float32;
  Extents shape;
  Extents strides;                 ///< In bytes. Empty stands for row-major with no gaps.
  Device device{DeviceKind::cpu};  ///< Or `cuda`.
  bool read_only = false;
  std::shared_ptr<const void> owner;  ///< Without one, the caller keeps the numbers alive.
};

struct NamedTensor {
  std::string name;
  TensorView values;
};

/// A vector, array or span of float, double, std::int32_t or std::int64_t, with no copy. By default
/// it has one axis.
template <typename Values>
TensorView view_of(Values& values, Extents shape = {}) {
  using Stored = std::remove_pointer_t<decltype(std::data(values))>;
  using T = std::remove_const_t<Stored>;
  static_assert(std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
  TensorView tensor;
  tensor.data = const_cast<T*>(std::data(values));
  tensor.type = std::is_integral_v<T>
                    ? (sizeof(T) == 4 ? NumberType::int32 : NumberType::int64)
                    : (sizeof(T) == 4 ? NumberType::float32 : NumberType::float64);
  tensor.shape = shape.empty() ? Extents{std::ssize(values)} : std::move(shape);
  tensor.read_only = std::is_const_v<Stored>;
  std::int64_t size = 1;
  for (const std::int64_t extent : tensor.shape) size *= extent;
  if (size != std::ssize(values)) throw Error("the shape does not match the number of values");
  return tensor;
}

/// Row-major room, which the result owns. Its numbers are undefined.
TensorView allocate(Device device, const Extents& shape, NumberType type);

/// For the functions that make tensors. On a GPU they may return before `stream` has done the work.
struct TensorOptions {
  void* stream = nullptr;  ///< A cudaStream_t.
  /// Gives row-major room for a result, on the device of `source`, which it is computed from. If
  /// there is no such function, or it returns null `data`, the library allocates.
  std::function<TensorView(const TensorView& source, const Extents& shape, NumberType type)>
      allocate;
};

/// The numbers in row-major order, from any device. `T` is float, double or std::int64_t; the last
/// takes only integers.
template <typename T>
std::vector<T> values_of(const TensorView& tensor, void* stream = nullptr);

/// Waits for what has been started on a GPU's stream. On the host there is nothing to wait for.
void synchronize(Device device, void* stream = nullptr);

}  // namespace pointmill
