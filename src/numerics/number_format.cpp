#include "pointmill/number_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "numerics/layout.h"

namespace pointmill {
namespace {

using numerics::Layout;
using numerics::layout_of;
using numerics::layouts;
using numerics::Specials;

// The code of a magnitude, given as its FP32 bits, if the exponent had no upper limit.
std::uint32_t round_magnitude(const Layout& layout, std::uint32_t magnitude) {
  // The two smallest powers are 2^-127 and 2^-126, and the tie between them is an FP32 subnormal.
  if (!layout.has_zero() && magnitude < 0x800000) return magnitude >= 0x600000 ? 1 : 0;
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

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

}  // namespace

const Layout& numerics::layout_of(NumberFormat format) {
  const auto index = static_cast<std::size_t>(format);
  if (index >= layouts.size()) fail("there is no number format {}", static_cast<int>(format));
  return layouts[index];
}

std::uint32_t encode(NumberFormat format, float value, Saturation saturation) {
  const Layout& layout = layout_of(format);
  const auto own_bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t negative = own_bits >> 31;
  const std::uint32_t sign = negative * layout.sign();
  if (std::isnan(value)) return layout.nan_code(sign);
  if (!layout.has_zero() && value <= 0) {
    return saturation == Saturation::on ? 0 : layout.nan_code(0);
  }
  const std::uint32_t code = round_magnitude(layout, own_bits & 0x7fffffff);
  if (layout.specials == Specials::integer) {
    const std::uint32_t size = std::min(code, negative != 0 ? layout.sign() : layout.magnitudes());
    return ((size ^ -negative) + negative) & (layout.sign() | layout.magnitudes());
  }
  if (layout.specials == Specials::minus_0_is_nan && code == 0) return 0;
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
  const std::uint32_t sign = code & layout.sign();
  if (layout.specials == Specials::integer) {
    return static_cast<float>(magnitude) - static_cast<float>(sign);
  }
  float size = std::numeric_limits<float>::quiet_NaN();
  if (layout.specials == Specials::minus_0_is_nan && code == layout.sign()) return size;
  if (magnitude <= layout.largest_code()) {
    const int exponent =
        std::max(static_cast<int>(magnitude >> layout.mantissa_bits), layout.has_zero() ? 1 : 0);
    const int significand = static_cast<int>(magnitude) - ((exponent - 1) << layout.mantissa_bits);
    size = static_cast<float>(significand *
                              power_of_two(exponent - layout.bias - layout.mantissa_bits));
  } else if (layout.specials == Specials::ieee && magnitude == layout.top_exponent()) {
    size = std::numeric_limits<float>::infinity();
  }
  // No branch, since the signs of weights are random.
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | sign << (32 - layout.bits()));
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
