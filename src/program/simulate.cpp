#include "program/simulate.h"

#include <cmath>
#include <utility>

#include "program/precision.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

Operation rounding(const Builder& builder, const Operation& product, ValueId x,
                   NumberFormat format) {
  Operation rounded{OpKind::rounded, product.name, builder[x].rows, builder[x].channels, {x}};
  rounded.format = format;
  return rounded;
}

// A window only moves numbers, so they are rounded before it, once each.
ValueId append_rounding(Builder& builder, Operation rounded) {
  const ValueId x = rounded.operands[0];
  if (taps_of(builder.program(), x) == 1) return builder.append(std::move(rounded));
  const std::vector<ValueId> operands = builder[x].operands;
  rounded.operands = {operands[0]};
  rounded.rows = builder[operands[0]].rows;
  rounded.channels = builder[operands[0]].channels;
  return builder.window(builder.append(std::move(rounded)), operands[1]);
}

ValueId append_8_bit(Builder& builder, Operation linear) {
  Operation input = rounding(builder, linear, linear.operands[0], input_format(linear));
  input.never_negative = linear.never_negative;
  input.input_limit = linear.input_limit;
  linear.operands[0] = append_rounding(builder, std::move(input));
  return builder.append(widened(std::move(linear), Precision::fp32));
}

ValueId append_wider(Builder& builder, Operation product) {
  const NumberFormat format = format_of(std::exchange(product.precision, Precision::fp32));
  for (ValueId& operand : product.operands) {
    if (is_search(builder[operand])) continue;
    Operation rounded = rounding(builder, product, operand, format);
    rounded.input_limit = largest(format);
    operand = append_rounding(builder, std::move(rounded));
  }
  std::vector<float> weights = product.weights.copy();
  for (float& weight : weights) weight = round_to(format, weight, Saturation::off);
  product.weights = std::move(weights);
  return builder.append(std::move(product));
}

}  // namespace

Rounder rounder_of(const Operation& rounded) {
  Rounder::Options options{rounded.format, rounded.block, rounded.scale_format,
                           rounded.never_negative};
  if (rounded.input_limit > 0) options.limit = rounded.input_limit;
  return Rounder(options);
}

Program simulated(const Program& program) {
  const auto simulate = [](Rewriter& builder, const Operation& operation) -> Replacement {
    if (!is_product(operation) || operation.precision == Precision::fp32) return {};
    return is_8_bit(operation.precision) ? append_8_bit(builder, operation)
                                         : append_wider(builder, operation);
  };
  return rewrite(with_precision(program, Precision::fp32), simulate).program;
}

ValueId append_in_blocks(Builder& builder, Operation linear, const QuantizeOptions& options,
                         float input_range) {
  ValueId x = linear.operands[0];
  const Array<float> matrix{{linear.channels, builder[x].channels}, linear.weights.copy()};
  std::vector<float> weights = dequantize(quantize(matrix, options)).values;
  const float scale = quantize({{1, 1}, {input_range}}, options).tensor_scale;
  if (scale != 1) x = builder.affine(x, 1 / scale, 0);
  for (float& weight : weights) weight *= scale;
  Operation rounded = rounding(builder, linear, x, options.format);
  rounded.block = options.block;
  rounded.scale_format = options.scale_format;
  linear.operands[0] = builder.append(std::move(rounded));
  linear.weights = std::move(weights);
  linear.precision = Precision::fp32;
  return builder.append(std::move(linear));
}

}  // namespace pointmill
