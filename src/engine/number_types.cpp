#include "engine/number_types.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "formats/scalar.h"

namespace pointmill {
namespace {

/// In the order of the enumeration.
constexpr auto number_types = std::to_array<TypeInfo>({
    {"float32", Scalar::float32},
    {"float64", Scalar::float64},
    {"float16", Scalar::float16},
    {"bfloat16", Scalar::uint16, NumberFormat::bf16},
    {"float8_e4m3fn", Scalar::uint8, NumberFormat::e4m3fn},
    {"float8_e5m2", Scalar::uint8, NumberFormat::e5m2},
    {"float8_e4m3fnuz", Scalar::uint8, NumberFormat::e4m3fnuz},
    {"float8_e5m2fnuz", Scalar::uint8, NumberFormat::e5m2fnuz},
    {"int8", Scalar::int8},
    {"int16", Scalar::int16},
    {"int32", Scalar::int32},
    {"int64", Scalar::int64},
    {"uint8", Scalar::uint8},
    {"uint16", Scalar::uint16},
    {"uint32", Scalar::uint32},
    {"uint64", Scalar::uint64},
    {"bool", Scalar::uint8},
});

}  // namespace

const TypeInfo& info_of(NumberType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= number_types.size()) fail("{} is no number type", static_cast<int>(type));
  return number_types[index];
}

NumberType parse_number_type(std::string_view text) {
  const auto* found = std::ranges::find(number_types, text, &TypeInfo::name);
  if (found == number_types.end()) {
    fail("arrays of {} are not supported; convert to float32, or another real or integer type",
         text);
  }
  return static_cast<NumberType>(found - number_types.begin());
}

NumberType number_type_of(Scalar stored) { return parse_number_type(name_of(stored)); }

std::string to_string(NumberType type) { return std::string(info_of(type).name); }

int size_of(NumberType type) { return static_cast<int>(size_of(info_of(type).stored)); }

bool is_integer(NumberType type) {
  return type != NumberType::boolean && !info_of(type).format && is_integer(info_of(type).stored);
}

void set_types(StridedCopy& copy, NumberType from, NumberType to) {
  const std::optional<NumberFormat> format = info_of(from).format;
  copy.from_type = info_of(from).stored;
  copy.to_type = info_of(to).stored;
  if (from == to || !format) {
    copy.decoding = from == to ? Decoding::none : Decoding::scalar;
  } else if (format == NumberFormat::bf16) {
    copy.decoding = Decoding::bfloat16;
  } else {
    copy.decoding = Decoding::table;
    for (unsigned code = 0; code < 256; ++code) copy.table[code] = decode(*format, code);
  }
}

unsigned long long bits_of(double value, NumberType type) {
  const TypeInfo& info = info_of(type);
  if (info.format || type == NumberType::float16) {
    return encode(info.format.value_or(NumberFormat::fp16), static_cast<float>(value),
                  Saturation::off);
  }
  if (type == NumberType::boolean) return value != 0 ? 1 : 0;
  unsigned long long bits = 0;
  with_type(info.stored, [&]<typename T>(T /*zero*/) {
    if constexpr (std::is_integral_v<T>) {
      const double past_top = std::ldexp(1.0, std::numeric_limits<T>::digits);
      if (value != std::floor(value) || value >= past_top ||
          value < (std::is_signed_v<T> ? -past_top : 0)) {
        fail("{} cannot hold {}; choose another value", info.name, value);
      }
    }
    if constexpr (std::is_arithmetic_v<T>) {
      const auto number = static_cast<T>(value);
      std::memcpy(&bits, &number, sizeof number);
    }
  });
  return bits;
}

}  // namespace pointmill
