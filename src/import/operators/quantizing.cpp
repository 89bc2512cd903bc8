// A tensor of codes is lifted as the numbers that they stand for.

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"

namespace pointmill::lifting {
namespace {

using onnx::DataType;

/// A scale or zero point, shaped to broadcast against input 0.
Lifted parameter(const Site& site, std::size_t input) {
  if (site.node.integer("block_size", 0) != 0) {
    fail(
        "only weights may be quantised in blocks; give the data one scale, or one for each "
        "channel");
  }
  const Lifted own = site[input];
  const std::int64_t count = size_of(flatten(own.axes));
  Shape shape(site.value(0).shape().size(), 1);
  if (count > 1) {
    shape[interpreter::resolve_index(site.node.integer("axis", 1), std::ssize(shape))] = count;
  }
  return reshape(own, shape);
}

Lifted quantize(const Site& site) {
  auto type = static_cast<DataType>(site.node.integer("output_dtype", 0));
  if (type == DataType::undefined) type = site.has(2) ? site.value(2).type : DataType::uint8;
  Lifted scaled = site[0] / parameter(site, 1);
  if (!site.has(2)) return round_to_codes(scaled, type, site.node);
  // Ties go to even before the zero point is added. An even one spares that step, and so lets the
  // scale and the zero point fold into the layer before.
  const Lifted zero = parameter(site, 2);
  const auto is_even = [](float code) { return std::fmod(code, 2) == 0; };
  if (!is_floating(type) && !(zero.is_constant() && std::ranges::all_of(zero.numbers, is_even))) {
    scaled = unary(Unary::round, scaled);
  }
  return round_to_codes(scaled + zero, type, site.node);
}

Lifted dequantize(const Site& site) {
  return (site.has(2) ? site[0] - parameter(site, 2) : site[0]) * parameter(site, 1);
}

}  // namespace

Lifted round_to_codes(const Lifted& x, DataType type, const onnx::Node& node) {
  std::optional<NumberFormat> format = onnx::number_format_of(type);
  if (type == DataType::int8) format = NumberFormat::int8;
  if (type == DataType::uint8) format = NumberFormat::uint8;
  const int width = size_in_bits(type);
  if (width == 0 || width > 16 ||
      (is_floating(type) && (width > 8 || format == NumberFormat::e8m0))) {
    fail("rounding the data to {} is not supported", to_string(type));
  }
  if (is_floating(type) && node.integer("saturate", 1) == 0) {
    fail("it does not saturate, which is not supported; write the model with saturate=1");
  }
  if (!format) {
    const float count = std::ldexp(1.0F, width);
    const float lowest = is_signed_integer(type) ? -count / 2 : 0;
    return unary(Unary::round, unary(Unary::clip, x, lowest, lowest + count - 1));
  }
  require_whole(x);
  const ValueId value = dense(x);
  Operation rounded{
      OpKind::rounded, x.lifting->node, x.rows(), x.builder()[value].channels, {value}};
  rounded.format = *format;
  return x.with(x.builder().append(std::move(rounded)), x.axes);
}

Operators quantizing_operators() {
  return {{"DequantizeLinear", dequantize}, {"QuantizeLinear", quantize}};
}

}  // namespace pointmill::lifting
