#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

namespace pointmill {

static_assert(std::endian::native == std::endian::little, "files are mapped without conversion");

/// How a file stores one number.
enum class Scalar {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
};

/// IEEE binary16, for reading only.
struct StoredHalf {
  std::uint16_t bits;
  explicit operator double() const;
};

/// Calls `function` with a zero of the C++ type, so that loops are compiled for each type.
template <typename Function>
decltype(auto) with_type(Scalar type, Function&& function) {
  switch (type) {
    case Scalar::int8: return function(std::int8_t{});
    case Scalar::uint8: return function(std::uint8_t{});
    case Scalar::int16: return function(std::int16_t{});
    case Scalar::uint16: return function(std::uint16_t{});
    case Scalar::int32: return function(std::int32_t{});
    case Scalar::uint32: return function(std::uint32_t{});
    case Scalar::int64: return function(std::int64_t{});
    case Scalar::uint64: return function(std::uint64_t{});
    case Scalar::float16: return function(StoredHalf{});
    case Scalar::float32: return function(float{});
    case Scalar::float64: break;
  }
  return function(double{});
}

inline std::size_t size_of(Scalar type) {
  return with_type(type, [](auto zero) { return sizeof zero; });
}

inline bool is_integer(Scalar type) {
  return with_type(type, [](auto zero) { return std::is_integral_v<decltype(zero)>; });
}

/// As NumPy spells it: "uint8", "float32".
std::string_view name_of(Scalar type);

/// Files do not align their numbers.
template <typename T>
T load_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline double load_number(Scalar type, const char* bytes) {
  return with_type(
      type, [=](auto zero) { return static_cast<double>(load_unaligned<decltype(zero)>(bytes)); });
}

/// Turns `count` numbers that are `stride` bytes apart to the other byte order.
void swap_bytes(Scalar type, char* bytes, std::size_t stride, std::size_t count);

}  // namespace pointmill
