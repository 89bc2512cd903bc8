#include "interpreter/tensor.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

#include "base/fail.h"
#include "interpreter/allowance.h"
#include "interpreter/conversion.h"
#include "onnx/tensor_values.h"

namespace pointmill::interpreter {
namespace {

using onnx::DataType;

/// The type that is exactly a `T`.
template <typename T>
constexpr DataType own_type = std::is_same_v<T, float>    ? DataType::float32
                              : std::is_same_v<T, double> ? DataType::float64
                                                          : DataType::int64;

std::int64_t bytes_within_limit(const Shape& shape, std::size_t element_bytes) {
  const std::int64_t count = element_count(shape);
  const std::int64_t most = max_tensor_bytes / static_cast<std::int64_t>(element_bytes);
  if (count > most || std::ranges::any_of(shape, [&](auto size) { return size > most; })) {
    throw Unsupported(fmt::format("a tensor of shape {} is too large; the limit is {} GiB",
                                  to_string(shape), max_tensor_bytes >> 30));
  }
  return count * static_cast<std::int64_t>(element_bytes);
}

}  // namespace

Held held(DataType type) {
  if (size_in_bits(type) == 0) return Held::never;
  if (type == DataType::float64) return Held::as_double;
  return is_floating(type) ? Held::as_float : Held::as_integer;
}

void unsupported_type(DataType type) {
  throw Unsupported(fmt::format("the element type {} is not supported", to_string(type)));
}

struct Tensor::Storage {
  std::variant<std::vector<float>, std::vector<double>, Integers> values;
  std::function<Tensor()> make;  ///< Set until the values are first read.
};

Tensor::Tensor(DataType element_type, Shape sizes)
    : type(element_type), shape(std::move(sizes)), has_shape(true) {
  element_count(shape);
}

template <typename T>
Tensor::Tensor(DataType element_type, Shape sizes, std::vector<T> elements) {
  if (held(element_type) == held(own_type<T>)) {
    round_in_place(std::span(elements), element_type);
    *this = exact(element_type, std::move(sizes), std::move(elements));
  } else {
    *this = exact(own_type<T>, std::move(sizes), std::move(elements)).to(element_type);
  }
}

template <typename T>
Tensor Tensor::exact(DataType type, Shape shape, std::vector<T> values) {
  Tensor result(type, std::move(shape));
  if (std::ssize(values) != result.size()) {
    fail("{} values do not fill the shape {}", values.size(), to_string(result.shape));
  }
  result.storage_ = std::make_shared<Storage>();
  result.storage_->values = std::move(values);
  return result;
}

Tensor Tensor::deferred(DataType type, Shape shape, std::function<Tensor()> make) {
  Tensor result(type, std::move(shape));
  result.storage_ = std::make_shared<Storage>();
  result.storage_->make = std::move(make);
  return result;
}

const Tensor::Storage& Tensor::stored() const {
  if (!storage_) throw NoValues("it needs values that are not known");
  if (storage_->make) {
    storage_->values = std::move(storage_->make().storage_->values);
    storage_->make = nullptr;
  }
  return *storage_;
}

template <typename T>
std::span<const T> Tensor::values() const {
  const auto* own = std::get_if<std::vector<T>>(&stored().values);
  if (own == nullptr) fail("it cannot take a tensor of {} here", to_string(type));
  return *own;
}

double Tensor::at(std::int64_t index) const {
  resolve_index(index, size());
  if (type == DataType::uint64) {
    return static_cast<double>(static_cast<std::uint64_t>(values<std::int64_t>()[index]));
  }
  return with_values(*this, [&](auto own) { return static_cast<double>(own[index]); });
}

double Tensor::scalar() const {
  if (size() != 1) fail("a tensor of shape {} should be one value", to_string(shape));
  return at(0);
}

std::vector<double> Tensor::numbers() const {
  const Tensor wide = to(DataType::float64);
  const std::span<const double> own = wide.values<double>();
  return {own.begin(), own.end()};
}

Integers Tensor::integers() const {
  if (is_floating(type) && std::ranges::any_of(numbers(), [](double x) { return std::isnan(x); })) {
    fail("an index or size is NaN");
  }
  constexpr std::int64_t most = std::int64_t{1} << 61;
  const Tensor whole = to(DataType::int64);
  const std::span<const std::int64_t> own = whole.values<std::int64_t>();
  Integers result(own.begin(), own.end());
  for (std::int64_t& value : result) value = std::clamp(value, -most, most);
  return result;
}

Tensor Tensor::to(DataType other, Saturation saturation) const {
  return converted(calling_thread(), *this, other, saturation);
}

std::size_t allocatable_count(const Shape& shape, std::size_t element_bytes) {
  const std::int64_t bytes = bytes_within_limit(shape, element_bytes);
  Allowance::spend(bytes);
  return bytes / element_bytes;
}

Tensor load(const onnx::StoredTensor& stored, const std::filesystem::path& folder) {
  const auto read = [&]<typename T>(T) {
    const std::int64_t bytes = bytes_within_limit(stored.shape, sizeof(T));
    std::vector<T> values = onnx::read_values<T>(stored, folder);
    Allowance::earn(bytes);
    return Tensor::exact(stored.type, stored.shape, std::move(values));
  };
  switch (held(stored.type)) {
    case Held::as_float: return read(float{});
    case Held::as_double: return read(double{});
    case Held::as_integer: return read(std::int64_t{});
    default: unsupported_type(stored.type);
  }
}

Tensor filled(DataType type, Shape shape, double value) {
  return with_values(Tensor(type, {}, std::vector{value}),
                     [&](auto one) { return Tensor::exact(type, shape, allocate(shape, one[0])); });
}

#define POINTMILL_INSTANTIATE(T)                                  \
  template Tensor::Tensor(DataType, Shape, std::vector<T>);       \
  template Tensor Tensor::exact(DataType, Shape, std::vector<T>); \
  template std::span<const T> Tensor::values() const
POINTMILL_INSTANTIATE(float);
POINTMILL_INSTANTIATE(double);
POINTMILL_INSTANTIATE(std::int64_t);

}  // namespace pointmill::interpreter
