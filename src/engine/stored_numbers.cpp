#include "engine/stored_numbers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "formats/record.h"
#include "program/precision.h"

namespace pointmill {
namespace {

constexpr std::string_view fp32 = "fp32";
constexpr std::array narrow_formats{NumberFormat::fp16, NumberFormat::bf16, NumberFormat::e4m3fn,
                                    NumberFormat::e5m2, NumberFormat::int8};

// A layer with so few inputs may read coordinates. If large ones make it fall back to FP32, it
// needs all of its weights' digits, and they take little room.
constexpr std::size_t most_inputs_kept_exact = 16;

template <typename Code>
std::string write_codes(NumberFormat format, const Numbers& numbers) {
  std::vector<Code> codes(numbers.size());
  std::ranges::transform(numbers, codes.begin(), [&](float number) {
    return static_cast<Code>(encode(format, number, Saturation::off));
  });
  RecordWriter record;
  record.add(to_string(format), bytes_of<Code>(codes));
  return record.bytes();
}

template <typename Code>
Numbers read_codes(NumberFormat format, std::string_view bytes) {
  const std::vector<Code> codes = numbers_in<Code>(bytes);
  std::vector<float> numbers(codes.size());
  constexpr std::size_t code_count = std::size_t{std::numeric_limits<Code>::max()} + 1;
  if (codes.size() <= code_count) {
    std::ranges::transform(codes, numbers.begin(), [&](Code code) { return decode(format, code); });
    return numbers;
  }
  std::vector<float> table(code_count);
  for (std::uint32_t code = 0; code < code_count; ++code) table[code] = decode(format, code);
  std::ranges::transform(codes, numbers.begin(), [&](Code code) { return table[code]; });
  return numbers;
}

}  // namespace

std::string write_numbers(const Numbers& numbers) {
  RecordWriter record;
  record.add(fp32, bytes_of(numbers.span()));
  return record.bytes();
}

std::string write_weights(const Operation& linear) {
  const Precision precision = linear.precision;
  if (is_8_bit(precision)) return write_codes<std::uint8_t>(format_of(precision), linear.weights);
  const bool halves = (precision == Precision::fp16 || precision == Precision::bf16) &&
                      linear.weights.size() / linear.channels > most_inputs_kept_exact;
  return halves ? write_codes<std::uint16_t>(format_of(precision), linear.weights)
                : write_numbers(linear.weights);
}

Numbers read_numbers(std::string_view bytes) {
  RecordReader record(bytes);
  const auto only = [&](std::string_view name) {
    const std::optional<std::string_view> found = record.take_optional(name);
    if (found) record.finish();
    return found;
  };
  if (const auto found = only(fp32)) return numbers_in<float>(*found);
  for (const NumberFormat format : narrow_formats) {
    if (const auto found = only(to_string(format))) {
      return bits(format) == 8 ? read_codes<std::uint8_t>(format, *found)
                               : read_codes<std::uint16_t>(format, *found);
    }
  }
  record.finish();
  fail_malformed("a list of numbers has no format");
}

}  // namespace pointmill
