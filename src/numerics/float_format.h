#pragma once

#include <cstdint>

namespace pointmill {

/// A binary floating-point format with subnormals, infinities and NaN, as in IEEE 754.
struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
};

constexpr FloatFormat fp16_format{5, 10};
constexpr FloatFormat bf16_format{8, 7};
constexpr FloatFormat tf32_format{8, 10};

/// The code of the nearest number, with ties to even. What is too large becomes infinity.
std::uint32_t encode(FloatFormat format, float value);

}  // namespace pointmill
