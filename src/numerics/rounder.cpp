#include "numerics/rounder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "numerics/layout.h"

namespace pointmill {
namespace {

// The vectors that every CPU has. Rounding is a small part of a simulated layer even with these.
using Floats = float __attribute__((vector_size(16)));
using Bits = std::uint32_t __attribute__((vector_size(16)));
constexpr std::size_t vector_lanes = 4;

Floats all(float value) { return Floats{value, value, value, value}; }
Bits bits_of(Floats x) { return std::bit_cast<Bits>(x); }
Floats floats_of(Bits x) { return std::bit_cast<Floats>(x); }
Floats size_of(Floats x) { return floats_of(bits_of(x) & 0x7fffffffU); }

}  // namespace

Rounder::Rounder(const Options& options)
    : options_(options), block_scale_(options.format, options.scale_format) {
  using numerics::Specials;
  const numerics::Layout& layout = numerics::layout_of(options.format);
  const bool integer = layout.specials == Specials::integer;
  dropped_bits_ = 23 - layout.mantissa_bits;
  smallest_normal_ = std::ldexp(1.0F, 1 - layout.bias);
  highest_ = largest(options.format);
  lowest_ = integer ? -static_cast<float>(layout.sign()) : -highest_;
  overflow_ = std::abs(round_to(options.format, HUGE_VALF, options.saturation));
  zero_ = integer || layout.specials == Specials::minus_0_is_nan ? 0.0F : -0.0F;
}

template <bool Scaled, bool Saturating>
void Rounder::round(std::span<const float> x, float scale, float* y) const {
  const int dropped = dropped_bits_;
  const Floats floor = all(options_.never_negative ? 0 : -std::numeric_limits<float>::infinity());
  const Floats limit = all(options_.limit);
  const Floats highest = all(highest_);
  const Floats lowest = all(lowest_);
  const Floats smallest_normal = all(smallest_normal_);
  const Bits overflow = bits_of(all(overflow_));
  const Floats zero = all(zero_);
  // FP32's step at this number is the format's smallest, so adding it rounds a subnormal.
  const Floats shifter = all(smallest_normal_ * static_cast<float>(1 << dropped));
  const auto rounded = [&](Floats value) {
    value = floor > value ? floor : value;
    const auto fits = size_of(value) <= limit;
    if constexpr (Scaled) value /= scale;
    if constexpr (Saturating) {
      value = value < highest ? value : highest;
      value = value > lowest ? value : lowest;
    }
    const Floats size = size_of(value);
    const Bits odd = bits_of(size) >> dropped & 1;
    const Bits normal = (bits_of(size) + ((1U << (dropped - 1)) - 1) + odd) & (~0U << dropped);
    Bits result = size < smallest_normal ? bits_of(size + shifter - shifter) : normal;
    if constexpr (!Saturating) result = floats_of(result) > highest ? overflow : result;
    value = floats_of(result | (bits_of(value) & 0x80000000U)) + zero;
    if constexpr (Scaled) value *= scale;
    return fits ? value : all(std::numeric_limits<float>::quiet_NaN());
  };
  for (std::size_t i = 0; i < x.size(); i += vector_lanes) {
    const std::size_t left = x.size() - i;
    Floats value{};
    if (left >= vector_lanes) {
      std::memcpy(&value, &x[i], sizeof(value));
    } else {
      for (std::size_t lane = 0; lane < left; ++lane) value[lane] = x[i + lane];
    }
    value = rounded(value);
    if (left >= vector_lanes) {
      std::memcpy(y + i, &value, sizeof(value));
    } else {
      for (std::size_t lane = 0; lane < left; ++lane) y[i + lane] = value[lane];
    }
  }
}

void Rounder::operator()(std::span<const float> x, float* y) const {
  const auto block = static_cast<std::size_t>(options_.block);
  if (block == 0 && !std::isfinite(overflow_)) return round<false, false>(x, 1, y);
  if (block == 0) return round<false, true>(x, 1, y);
  for (std::size_t first = 0; first < x.size(); first += block) {
    const auto part = x.subspan(first, std::min(block, x.size() - first));
    round<true, true>(part, block_scale_(finite_range(part)), y + first);
  }
}

}  // namespace pointmill
