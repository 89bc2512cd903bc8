#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pointmill {

/// The 8-bit and smaller floats are those of ONNX and of the OCP's specifications.
enum class NumberFormat {
  fp16,
  bf16,
  tf32,
  e4m3fn,
  e5m2,
  e4m3fnuz,
  e5m2fnuz,
  e2m1,
  e8m0,  ///< Powers of two, for the scales of blocks.
  int8,
  uint8,
};

/// What becomes of a number that is too large, infinity included.
enum class Saturation {
  on,   ///< The largest finite number.
  off,  ///< Infinity, or else NaN. A format with neither saturates.
};

/// The code of the nearest number, with ties to even. In a format that has no NaN, NaN gives 0.
std::uint32_t encode(NumberFormat format, float value, Saturation saturation = Saturation::on);
float decode(NumberFormat format, std::uint32_t code);
/// `decode` of `encode`.
float round_to(NumberFormat format, float value, Saturation saturation = Saturation::on);

/// The largest finite number.
float largest(NumberFormat format);
/// The width of a code.
int bits(NumberFormat format);

/// Reads the names of the enumeration.
NumberFormat parse_number_format(std::string_view text);
std::string to_string(NumberFormat format);

}  // namespace pointmill
