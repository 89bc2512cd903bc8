#pragma once

// The one table that defines every number format.

#include <array>
#include <cstdint>
#include <string_view>

#include "pointmill/number_format.h"

namespace pointmill::numerics {

/// Which codes are not finite numbers.
enum class Specials {
  ieee,            ///< The top exponent is infinity or NaN.
  top_is_nan,      ///< All bits set, the sign aside.
  minus_0_is_nan,  ///< There is one zero.
  none,
  integer,  ///< None either, and the codes are two's complement.
};

struct Layout {
  std::string_view name;
  int sign_bits;
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  constexpr int bits() const { return sign_bits + exponent_bits + mantissa_bits; }
  constexpr std::uint32_t sign() const { return sign_bits << (exponent_bits + mantissa_bits); }
  constexpr std::uint32_t magnitudes() const { return (1U << (exponent_bits + mantissa_bits)) - 1; }
  constexpr std::uint32_t top_exponent() const {
    return magnitudes() >> mantissa_bits << mantissa_bits;
  }
  /// Without a mantissa there are no subnormals, and the lowest exponent is a number like any
  /// other.
  constexpr bool has_zero() const { return mantissa_bits > 0; }

  constexpr std::uint32_t largest_code() const {
    if (specials == Specials::ieee) return top_exponent() - 1;
    return specials == Specials::top_is_nan ? magnitudes() - 1 : magnitudes();
  }

  constexpr std::uint32_t nan_code(std::uint32_t own_sign) const {
    switch (specials) {
      case Specials::ieee: return own_sign | top_exponent() | 1U << (mantissa_bits - 1);
      case Specials::top_is_nan: return own_sign | magnitudes();
      case Specials::minus_0_is_nan: return sign();
      default: return 0;
    }
  }
};

/// In the order of the enumeration. An integer is a float whose numbers are all subnormal, with the
/// bias that makes their step 1.
inline constexpr auto layouts = std::to_array<Layout>({
    {"fp16", 1, 5, 10, 15, Specials::ieee},
    {"bf16", 1, 8, 7, 127, Specials::ieee},
    {"tf32", 1, 8, 10, 127, Specials::ieee},
    {"e4m3fn", 1, 4, 3, 7, Specials::top_is_nan},
    {"e5m2", 1, 5, 2, 15, Specials::ieee},
    {"e4m3fnuz", 1, 4, 3, 8, Specials::minus_0_is_nan},
    {"e5m2fnuz", 1, 5, 2, 16, Specials::minus_0_is_nan},
    {"e2m1", 1, 2, 1, 1, Specials::none},
    {"e8m0", 0, 8, 0, 127, Specials::top_is_nan},
    {"int8", 1, 0, 7, -6, Specials::integer},
    {"uint8", 0, 0, 8, -7, Specials::integer},
});

/// Throws for a value that is not of the enumeration.
const Layout& layout_of(NumberFormat format);

}  // namespace pointmill::numerics
