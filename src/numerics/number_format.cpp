#include "pointmill/number_format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/fail.h"

namespace pointmill {
namespace {

// Which codes are not finite numbers.
enum class Specials {
  ieee,             // The top exponent is infinity or NaN.
  top_is_nan,       // All bits set, the sign aside.
  minus_0_is_nan,   // There is one zero.
  none,             //
  twos_complement,  // An integer.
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

// In the order of the enumeration.
constexpr auto layouts = std::to_array<Layout>({
    {"fp16", 1, 5, 10, 15, Specials::ieee},
    {"bf16", 1, 8, 7, 127, Specials::ieee},
    {"tf32", 1, 8, 10, 127, Specials::ieee},
    {"e4m3fn", 1, 4, 3, 7, Specials::top_is_nan},
    {"e5m2", 1, 5, 2, 15, Specials::ieee},
    {"e4m3fnuz", 1, 4, 3, 8, Specials::minus_0_is_nan},
    {"e5m2fnuz", 1, 5, 2, 16, Specials::minus_0_is_nan},
    {"e2m1", 1, 2, 1, 1, Specials::none},
    {"e8m0", 0, 8, 0, 127, Specials::top_is_nan},
    {"int8", 1, 0, 7, 0, Specials::twos_complement},
    {"uint8", 0, 0, 8, 0, Specials::twos_complement},
});

const Layout& layout_of(NumberFormat format) {
  return layouts.at(static_cast<std::size_t>(format));
}

// The code of a magnitude, given as its FP32 bits, if the exponent had no upper limit.
std::uint32_t round_magnitude(const Layout& layout, std::uint32_t magnitude) {
  const int old_exponent = std::max(static_cast<int>(magnitude >> 23), 1);
  const std::uint32_t significand = magnitude - ((old_exponent - 1) << 23);
  const int exponent = old_exponent - 127 + layout.bias;
  // A subnormal result loses a further bit for each step below the smallest exponent.
  const int dropped = std::min(23 - layout.mantissa_bits + std::max(1 - exponent, 0), 25);
  const std::uint32_t odd = significand >> dropped & 1;
  const std::uint32_t rounded = (significand + (1U << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading bit, and any carry out of the mantissa, add to the exponent.
  return (std::max(exponent - 1, 0) << layout.mantissa_bits) + rounded;
}

}  // namespace

std::uint32_t encode(NumberFormat format, float value, Saturation saturation) {
  const Layout& layout = layout_of(format);
  const std::uint32_t sign = std::signbit(value) ? layout.sign() : 0;
  if (std::isnan(value)) return layout.nan_code(sign);
  if (layout.specials == Specials::twos_complement) {
    const float held = std::clamp(value, -static_cast<float>(layout.sign()),
                                  static_cast<float>(layout.magnitudes()));
    return static_cast<int>(std::nearbyint(held)) & (layout.sign() | layout.magnitudes());
  }
  // E8M0 has neither a sign nor a zero.
  if (layout.sign_bits == 0 && value <= 0) {
    return saturation == Saturation::on ? 0 : layout.nan_code(0);
  }
  const std::uint32_t code = round_magnitude(layout, std::bit_cast<std::uint32_t>(std::abs(value)));
  if (code == 0 && layout.specials == Specials::minus_0_is_nan) return 0;
  if (code <= layout.largest_code()) return sign | code;
  if (saturation == Saturation::on || layout.specials == Specials::none) {
    return sign | layout.largest_code();
  }
  return layout.specials == Specials::ieee ? sign | layout.top_exponent() : layout.nan_code(sign);
}

float decode(NumberFormat format, std::uint32_t code) {
  const Layout& layout = layout_of(format);
  if (code >> layout.bits() != 0) {
    fail("{} is no code of {}, which has {} bits", code, layout.name, layout.bits());
  }
  const std::uint32_t magnitude = code & layout.magnitudes();
  if (layout.specials == Specials::twos_complement) {
    return static_cast<float>(magnitude) - static_cast<float>(code & layout.sign());
  }
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const float sign = (code & layout.sign()) != 0 ? -1.0F : 1.0F;
  if (layout.specials == Specials::minus_0_is_nan && code == layout.sign()) return nan;
  if (magnitude > layout.largest_code()) {
    const bool infinite = layout.specials == Specials::ieee && magnitude == layout.top_exponent();
    return std::copysign(infinite ? std::numeric_limits<float>::infinity() : nan, sign);
  }
  const std::uint32_t one = 1U << layout.mantissa_bits;
  const int exponent = static_cast<int>(magnitude >> layout.mantissa_bits);
  const bool subnormal = exponent == 0 && layout.mantissa_bits > 0;
  return sign * std::ldexp(static_cast<float>(magnitude % one + (subnormal ? 0 : one)),
                           (subnormal ? 1 : exponent) - layout.bias - layout.mantissa_bits);
}

float round_to(NumberFormat format, float value, Saturation saturation) {
  return decode(format, encode(format, value, saturation));
}

float largest(NumberFormat format) { return decode(format, layout_of(format).largest_code()); }

int bits(NumberFormat format) { return layout_of(format).bits(); }

NumberFormat parse_number_format(std::string_view text) {
  std::string known;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (text == layouts[i].name) return static_cast<NumberFormat>(i);
    known += fmt::format("{}{}", i == 0 ? "" : ", ", layouts[i].name);
  }
  fail("there is no number format '{}'; choose one of {}", text, known);
}

std::string to_string(NumberFormat format) { return std::string(layout_of(format).name); }

}  // namespace pointmill
