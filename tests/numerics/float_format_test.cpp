#include "numerics/float_format.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace pointmill {
namespace {

// From the definition of the format. For the code of infinity it gives the next power of two.
double value_of(FloatFormat format, std::uint32_t code) {
  const int exponent = static_cast<int>(code >> format.mantissa_bits);
  const int one = 1 << format.mantissa_bits;
  const int bias = (1 << (format.exponent_bits - 1)) - 1;
  return std::ldexp(static_cast<int>(code % one) + (exponent > 0 ? one : 0),
                    std::max(exponent, 1) - bias - format.mantissa_bits);
}

TEST(FloatFormat, EveryCodeAndEveryRoundingBoundary) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const FloatFormat format : {fp16_format, bf16_format, tf32_format}) {
    const std::uint32_t infinite = ((1U << format.exponent_bits) - 1) << format.mantissa_bits;
    const std::uint32_t sign = 1U << (format.exponent_bits + format.mantissa_bits);
    for (std::uint32_t code = 0; code < infinite; ++code) {
      const auto value = static_cast<float>(value_of(format, code));
      const auto tie = static_cast<float>((value + value_of(format, code + 1)) / 2);
      ASSERT_EQ(encode(format, value), code);
      ASSERT_EQ(encode(format, -value), sign | code);
      ASSERT_EQ(encode(format, std::nextafter(tie, 0.0F)), code);
      ASSERT_EQ(encode(format, tie), code + code % 2);
      ASSERT_EQ(encode(format, std::nextafter(tie, infinity)), code + 1);
    }
    EXPECT_EQ(encode(format, infinity), infinite);
    EXPECT_GT(encode(format, std::numeric_limits<float>::quiet_NaN()), infinite);
  }
  EXPECT_EQ(encode(fp16_format, 1e30F), 0x7c00);
  EXPECT_EQ(encode(fp16_format, 1e-30F), 0);
}

}  // namespace
}  // namespace pointmill
