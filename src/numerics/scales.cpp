#include "numerics/scales.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace pointmill {

float finite_range(std::span<const float> values) {
  constexpr std::uint32_t infinity = 0x7f800000;
  std::uint32_t range = 0;
  for (const float value : values) {
    const std::uint32_t size = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
    range = std::max(range, size < infinity ? size : 0);
  }
  return std::bit_cast<float>(range);
}

float scale_for(float range, float top) {
  if (!std::isfinite(range) || range <= 0) return 1;
  const float scale = std::max(range / top, std::numeric_limits<float>::min());
  return std::isinf(scale * top) ? std::nextafter(scale, 0.0F) : scale;
}

BlockScale::BlockScale(NumberFormat format, NumberFormat scale_format)
    : scale_format_(scale_format),
      top_(largest(format)),
      least_(decode(scale_format, scale_format == NumberFormat::e8m0 ? 0 : 1)) {}

float BlockScale::operator()(float range) const {
  if (scale_format_ != NumberFormat::e8m0) {
    return std::max(round_to(scale_format_, range / top_), least_);
  }
  if (range == 0) return least_;
  return std::max(std::ldexp(1.0F, std::ilogb(range) - std::ilogb(top_)), least_);
}

}  // namespace pointmill
