#include "precision/apply.h"

#include <cmath>
#include <map>
#include <utility>

#include "base/fail.h"
#include "precision/channel_order.h"
#include "precision/fold_scale.h"
#include "precision/quantize_linear.h"
#include "program/precision.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

void check_8_bits(const PlannedLayer& layer, const Operation& product) {
  const std::string precision = to_string(layer.precision);
  if (!layer.is_linear) {
    fail("layer '{}' multiplies data by data, which cannot be {}; give it 16 bits", layer.node,
         precision);
  }
  if (layer.calibration.range.empty()) {
    fail("layer '{}' cannot be {} without calibration; give data with --calibrate", layer.node,
         precision);
  }
  if (!std::ranges::all_of(product.weights, [](float weight) { return std::isfinite(weight); })) {
    fail("layer '{}' has a weight that is not finite, so it cannot be {}", layer.node, precision);
  }
}

// An affine of its own, for an input whose factors cannot be folded.
struct InputScaling {
  std::vector<double> factors;
  std::vector<double> shifts;
};

// A float's rounding error grows with its size, and the affine takes the mean off for nothing.
void centre(Operation& linear, const Calibration& calibration, InputScaling& scaling) {
  if (linear.precision == Precision::int8 || linear.never_negative) return;
  const std::size_t depth = scaling.factors.size();
  for (std::size_t k = 0; k < depth; ++k) {
    scaling.shifts[k] = static_cast<float>(-calibration.mean[k] * scaling.factors[k]);
  }
  std::vector<double> bias(linear.bias.begin(), linear.bias.end());
  for (std::size_t i = 0; i < linear.weights.size(); ++i) {
    bias[i / depth] -= linear.weights[i] * scaling.shifts[i % depth] * linear.scales[i / depth];
  }
  linear.bias = to_numbers(bias);
}

// A linear that is one term of a split sum has no bias. Its correction joins that of the other
// term, which saves an addition for each of its values.
void move_bias_to_other_term(Program& program, const std::vector<int>& uses, ValueId linear) {
  const auto sum = std::ranges::find_if(program.operations, [&](const Operation& operation) {
    return operation.kind == OpKind::binary && operation.binary == Binary::add &&
           std::ranges::count(operation.operands, linear) > 0;
  });
  if (uses[linear] != 1 || sum == program.operations.end()) return;
  ValueId other = sum->operands[sum->operands[0] == linear ? 1 : 0];
  if (uses[other] == 1 && program[other].kind == OpKind::broadcast) {
    other = program[other].operands[0];
  }
  Operation& term = program.operations[other];
  Numbers& correction = program.operations[linear].bias;
  if (uses[other] != 1 || term.kind != OpKind::linear || term.bias.size() != correction.size()) {
    return;
  }
  std::vector<float> bias = term.bias.copy();
  for (std::size_t n = 0; n < bias.size(); ++n) bias[n] += correction[n];
  term.bias = std::move(bias);
  correction = {};
}

}  // namespace

Program apply_plan(const Program& program, const Plan& plan, const Quantization& options) {
  Program planned = program;
  const std::vector<ValueId> products = products_of(program);
  const std::vector<int> uses = count_uses(program);
  const std::vector<bool> never_negative = find_never_negative(program);
  std::map<ValueId, InputScaling> unfolded;
  // In order, so that a layer's weights are rounded before a later layer's factors reach it.
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    Operation& product = planned.operations[products[layer]];
    product.precision = plan[layer].precision;
    if (!is_8_bit(product.precision)) continue;
    check_8_bits(plan[layer], product);
    product.never_negative = never_negative[product.operands[0]];
    const ValueId input = input_of(program, product);
    const bool convolves = input != product.operands[0];
    const bool skips_zeros = !convolves && product.precision == Precision::int8 &&
                             product.never_negative && plan[layer].per_point;
    const Calibration calibration =
        skips_zeros ? group_silent_channels(planned, uses, products[layer], plan[layer])
                    : plan[layer].calibration;
    const std::vector<double> factors =
        quantize_linear(product, calibration, options, plan[layer].pair_bound);
    if (!fold_scale(planned, uses, input, factors)) {
      InputScaling& scaling =
          unfolded[products[layer]] = {factors, std::vector<double>(factors.size())};
      if (options.correct_bias && !convolves) centre(product, calibration, scaling);
    }
    if (program[products[layer]].bias.empty()) {
      move_bias_to_other_term(planned, uses, products[layer]);
    }
  }

  ValueId position = 0;
  const auto scale_input = [&](Rewriter& builder, Operation operation) -> Replacement {
    const auto found = unfolded.find(position++);
    if (found == unfolded.end()) return {};
    const auto& [factors, shifts] = found->second;
    const ValueId input = input_of(builder.program(), operation);
    const ValueId scaled = builder.affine(input, to_numbers(factors), to_numbers(shifts));
    ValueId& operand = operation.operands[0];
    operand = operand == input ? scaled : builder.window(scaled, builder[operand].operands[1]);
    return builder.append(std::move(operation));
  };
  return rewrite(planned, scale_input).program;
}

}  // namespace pointmill
