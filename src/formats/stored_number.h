#pragma once

// Reads a number as a file stores it. GPU kernels do that too.

#include "base/any_device.h"

namespace pointmill {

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

/// Files do not align their numbers.
template <typename T>
POINTMILL_ANY_DEVICE T load_unaligned(const char* bytes) {
  T value;
#ifdef __CUDACC__
  memcpy(&value, bytes, sizeof value);
#else
  __builtin_memcpy(&value, bytes, sizeof value);
#endif
  return value;
}

/// IEEE binary16, for reading only.
struct StoredHalf {
  unsigned short bits;

  POINTMILL_ANY_DEVICE explicit operator double() const {
    const unsigned long long exponent = (bits >> 10) & 31;
    const unsigned long long fraction = bits & 1023;
    const unsigned long long wide =
        (exponent == 31 ? 2047 : exponent - 15 + 1023) << 52 | fraction << 42;
    const double magnitude = exponent == 0
                                 ? static_cast<double>(fraction) / (1 << 24)
                                 : load_unaligned<double>(reinterpret_cast<const char*>(&wide));
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

/// Calls `function` with a zero of the C++ type, so that loops are compiled for each type.
template <typename Function>
POINTMILL_ANY_DEVICE decltype(auto) with_type(Scalar type, Function&& function) {
  switch (type) {
    case Scalar::int8: return function(static_cast<signed char>(0));
    case Scalar::uint8: return function(static_cast<unsigned char>(0));
    case Scalar::int16: return function(short{});
    case Scalar::uint16: return function(static_cast<unsigned short>(0));
    case Scalar::int32: return function(0);
    case Scalar::uint32: return function(0U);
    case Scalar::int64: return function(0LL);
    case Scalar::uint64: return function(0ULL);
    case Scalar::float16: return function(StoredHalf{});
    case Scalar::float32: return function(0.0F);
    case Scalar::float64: break;
  }
  return function(0.0);
}

/// Not a lambda, which NVRTC would take for a function of the host.
struct NumberAt {
  const char* bytes;

  template <typename T>
  POINTMILL_ANY_DEVICE double operator()(T /*zero*/) const {
    return static_cast<double>(load_unaligned<T>(bytes));
  }
};

POINTMILL_ANY_DEVICE double load_number(Scalar type, const char* bytes) {
  return with_type(type, NumberAt{bytes});
}

}  // namespace pointmill
