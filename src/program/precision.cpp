#include "program/precision.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/fail.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

// FP16 has little range. A layer whose weights are all tiny, or too large, is computed with them
// scaled by a power of two, which is exact, and scaled back in FP32.
ValueId append_within_fp16(Rewriter& builder, Operation linear) {
  float largest = 0;
  for (const float weight : linear.weights) largest = std::max(largest, std::abs(weight));
  if (!std::isnormal(largest) || (largest >= 0x1p-10F && largest <= 0x1p15F)) {
    return builder.append(std::move(linear));
  }
  const int exponent = std::ilogb(largest);
  std::vector<float> weights = linear.weights.copy();
  for (float& weight : weights) weight = std::ldexp(weight, -exponent);
  linear.weights = std::move(weights);
  std::vector<float> bias = std::exchange(linear.bias, {}).copy();
  bias.resize(linear.channels);
  std::vector<float> scales(linear.channels, std::ldexp(1.0F, exponent));
  return builder.affine(builder.append(std::move(linear)), std::move(scales), std::move(bias));
}

}  // namespace

NumberFormat format_of(Precision precision) {
  switch (precision) {
    case Precision::tf32: return NumberFormat::tf32;
    case Precision::bf16: return NumberFormat::bf16;
    case Precision::fp16: return NumberFormat::fp16;
    case Precision::fp8: return NumberFormat::e4m3fn;
    case Precision::e5m2: return NumberFormat::e5m2;
    case Precision::int8: return NumberFormat::int8;
    default: fail("precision {} rounds to no format", to_string(precision));
  }
}

NumberFormat input_format(const Operation& linear) {
  const bool is_unsigned = linear.precision == Precision::int8 && linear.never_negative;
  return is_unsigned ? NumberFormat::uint8 : format_of(linear.precision);
}

Operation widened(Operation linear, Precision precision) {
  if (is_8_bit(linear.precision)) {
    std::vector<float> weights = linear.weights.copy();
    const std::size_t depth = weights.size() / linear.channels;
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= linear.scales[i / depth];
    linear.weights = std::move(weights);
    linear.scales = {};
  }
  linear.precision = precision;
  return linear;
}

Program with_precision(const Program& program, Precision precision) {
  const auto assign = [&](Rewriter& builder, Operation operation) -> Replacement {
    if (!is_product(operation)) return {};
    if (operation.precision == Precision::automatic) operation.precision = precision;
    if (operation.kind == OpKind::linear && operation.precision == Precision::fp16) {
      return append_within_fp16(builder, std::move(operation));
    }
    return builder.append(std::move(operation));
  };
  return rewrite(program, assign).program;
}

Precision main_precision(const Program& program, Precision otherwise) {
  // Work for a point comes first, and work for a cloud breaks ties.
  std::map<Precision, std::pair<std::int64_t, std::int64_t>> work;
  for (const Operation& operation : program.operations) {
    if (!is_product(operation)) continue;
    auto& [per_point, per_cloud] = work[operation.precision];
    (operation.rows == cloud_rows ? per_cloud : per_point) +=
        multiply_adds(program, operation) * nominal_rows(program, operation.rows);
  }
  if (work.empty()) return otherwise;
  return std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace pointmill
