#include "numerics/float_format.h"

#include <algorithm>
#include <bit>

namespace pointmill {

std::uint32_t encode(FloatFormat format, float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 31 << (format.exponent_bits + format.mantissa_bits);
  const std::uint32_t infinity = ((1U << format.exponent_bits) - 1) << format.mantissa_bits;
  const std::uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | infinity | 1U << (format.mantissa_bits - 1);

  const int old_exponent = std::max(static_cast<int>(magnitude >> 23), 1);
  const std::uint32_t significand = magnitude - ((old_exponent - 1) << 23);
  const int exponent = old_exponent - 127 + (1 << (format.exponent_bits - 1)) - 1;
  // A subnormal result loses a further bit for each step below the smallest exponent.
  const int dropped = std::min(23 - format.mantissa_bits + std::max(1 - exponent, 0), 25);
  const std::uint32_t odd = significand >> dropped & 1;
  const std::uint32_t rounded = (significand + (1U << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and any carry out of the mantissa, add to the exponent.
  const std::uint32_t code = (std::max(exponent - 1, 0) << format.mantissa_bits) + rounded;
  return sign | std::min(code, infinity);
}

}  // namespace pointmill
