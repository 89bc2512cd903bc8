#include "pointmill/options.h"

#include <array>
#include <charconv>

#include "base/fail.h"

namespace pointmill {
namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 4> device_names{"auto", "cpu", "cuda", "reference"};
constexpr std::array<std::string_view, 8> precision_names{"auto", "fp32", "tf32", "bf16",
                                                          "fp16", "fp8",  "int8", "e5m2"};

}  // namespace

Device parse_device(std::string_view text) {
  for (std::size_t i = 0; i < device_names.size(); ++i) {
    if (text == device_names[i]) return {static_cast<DeviceKind>(i)};
  }
  if (constexpr std::string_view prefix = "cuda:"; text.starts_with(prefix)) {
    const char* end = text.data() + text.size();
    int index = -1;
    if (std::from_chars(text.data() + prefix.size(), end, index).ptr == end && index >= 0) {
      return {DeviceKind::cuda, index};
    }
  }
  fail("there is no device '{}'; choose auto, cpu, cuda, cuda:N or reference", text);
}

Precision parse_precision(std::string_view text) {
  for (std::size_t i = 0; i < precision_names.size(); ++i) {
    if (text == precision_names[i]) return static_cast<Precision>(i);
  }
  fail("precision '{}' is not supported; choose auto, fp32, tf32, bf16, fp16, fp8, int8 or e5m2",
       text);
}

std::string to_string(Device device) {
  if (device.kind == DeviceKind::cuda) return fmt::format("cuda:{}", device.index);
  return std::string(device_names[static_cast<std::size_t>(device.kind)]);
}

std::string to_string(Precision precision) {
  return std::string(precision_names[static_cast<std::size_t>(precision)]);
}

}  // namespace pointmill
