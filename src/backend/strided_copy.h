#pragma once

// Copies numbers between layouts and types. GPU kernels do that too.

#include "formats/stored_number.h"

namespace pointmill {

constexpr int max_axes = 6;

/// How the source's numbers are read.
enum class Decoding {
  none,  ///< The bytes are copied.
  scalar,
  bfloat16,
  table,
};

struct StridedCopy {
  const char* from;
  char* to;
  long long count;  ///< The product of the shape.
  int rank;         ///< At least 1.
  long long shape[max_axes];
  long long from_strides[max_axes];  ///< In bytes, as are the next.
  long long to_strides[max_axes];
  /// If not null, the source's index for each one on the first axis. A negative one takes `fill`.
  const long long* rows;
  unsigned long long fill;
  Decoding decoding;
  Scalar from_type;
  Scalar to_type;    ///< When decoding: float32, float64 or int64.
  float table[256];  ///< The value of each code of an 8-bit float.
};

struct Place {
  const char* from;  ///< Null for `fill`.
  char* to;
};

/// Of a number, counted in row-major order. A GPU divides much faster with a 32-bit `Index`.
template <typename Index>
POINTMILL_ANY_DEVICE Place place_of(const StridedCopy& copy, Index number) {
  Place place{copy.from, copy.to};
  for (int axis = copy.rank - 1; axis > 0; --axis) {
    const auto extent = static_cast<Index>(copy.shape[axis]);
    const auto index = static_cast<long long>(number % extent);
    number /= extent;
    place.from += index * copy.from_strides[axis];
    place.to += index * copy.to_strides[axis];
  }
  const auto first = static_cast<long long>(number);
  const long long row = copy.rows != nullptr ? copy.rows[first] : first;
  return {row < 0 ? nullptr : place.from + row * copy.from_strides[0],
          place.to + first * copy.to_strides[0]};
}

POINTMILL_ANY_DEVICE float widen_bfloat16(unsigned short code) {
  const unsigned bits = static_cast<unsigned>(code) << 16;
  return load_unaligned<float>(reinterpret_cast<const char*>(&bits));
}

template <typename To, typename From>
POINTMILL_ANY_DEVICE To convert_number(From value) {
  return static_cast<To>(value);
}

template <typename To>
POINTMILL_ANY_DEVICE To convert_number(StoredHalf value) {
  return static_cast<To>(static_cast<double>(value));
}

}  // namespace pointmill
