// Computes what depends on constants alone, and turns arithmetic with a constant into an affine,
// which later passes can fold.

#include <algorithm>
#include <cmath>

#include "program/evaluate.h"
#include "program/passes/passes.h"

namespace pointmill {
namespace {

ValueId fold_whole(Rewriter& builder, const Operation& operation) {
  if (operation.kind == OpKind::reduce) {
    const Operation pooled = builder[operation.operands[0]];
    const ValueId each = builder.constant(operation.rows, pooled.bias);
    return builder.binary(operation.reduction == Reduction::sum ? Binary::multiply : Binary::keep,
                          each, builder.count(pooled.rows));
  }
  std::vector<std::vector<double>> rows;
  rows.reserve(operation.operands.size());
  for (const ValueId operand : operation.operands) {
    rows.emplace_back(builder[operand].bias.begin(), builder[operand].bias.end());
  }
  const std::vector<std::span<const double>> operands(rows.begin(), rows.end());
  return builder.constant(operation.rows, to_numbers(evaluate_row(operation, operands)));
}

ValueId fold_matrix(Rewriter& builder, const Operation& transform) {
  const Numbers matrix = builder[transform.operands[1]].bias;
  const std::size_t outputs = transform.channels;
  const std::size_t inputs = matrix.size() / outputs;
  std::vector<float> weights(matrix.size());
  for (std::size_t k = 0; k < inputs; ++k) {
    for (std::size_t n = 0; n < outputs; ++n) weights[n * inputs + k] = matrix[k * outputs + n];
  }
  return builder.linear(transform.operands[0], std::move(weights));
}

Replacement fold_arithmetic(Rewriter& builder, const Operation& operation, bool constant_first) {
  const ValueId x = operation.operands[constant_first ? 1 : 0];
  if (builder[x].channels != operation.channels) return {};
  const Numbers constant = builder[operation.operands[constant_first ? 0 : 1]].bias;
  const auto mapped = [&](auto function) {
    std::vector<float> values(operation.channels);
    for (std::size_t c = 0; c < values.size(); ++c) {
      values[c] = function(constant[c % constant.size()]);
    }
    return values;
  };
  const auto filled = [&](float value) { return std::vector(operation.channels, value); };
  const std::vector<float> values = mapped([](float value) { return value; });
  switch (operation.binary) {
    case Binary::add: return builder.affine(x, filled(1), values);
    case Binary::multiply: return builder.affine(x, values, filled(0));
    case Binary::subtract:
      if (constant_first) return builder.affine(x, filled(-1), values);
      return builder.affine(x, filled(1), mapped([](float value) { return -value; }));
    case Binary::divide: {
      const std::vector<float> inverse = mapped([](float value) { return 1 / value; });
      const bool safe = std::ranges::all_of(inverse, [](float v) { return std::isnormal(v); });
      if (constant_first || !safe) return {};
      return builder.affine(x, inverse, filled(0));
    }
    case Binary::maximum:
      if (values == filled(0)) return builder.unary(Unary::relu, x);
      return {};
    case Binary::power:
      if (constant_first) return {};
      if (values == filled(0.5F)) return builder.unary(Unary::sqrt, x);
      if (values == filled(2)) return builder.binary(Binary::multiply, x, x);
      if (values != filled(3)) return {};
      return builder.binary(Binary::multiply, builder.binary(Binary::multiply, x, x), x);
    default: return {};
  }
}

// Whether a jump in some function downstream could magnify an error in the last bit.
bool has_steps(const Program& program) {
  return std::ranges::any_of(program.operations, [](const Operation& operation) {
    return operation.unary == Unary::floor || operation.unary == Unary::round ||
           operation.unary == Unary::sign || operation.binary == Binary::equal ||
           operation.binary == Binary::greater;
  });
}

}  // namespace

Rewritten fold_constants(const Program& program) {
  const bool keep_divisions = has_steps(program);
  return rewrite(program, [&](Rewriter& builder, const Operation& operation) -> Replacement {
    const auto is_constant = [&](ValueId value) { return builder[value].kind == OpKind::constant; };
    const std::vector<ValueId>& operands = operation.operands;
    if (is_search(operation) || std::ranges::none_of(operands, is_constant)) return {};
    // That is how voxels are counted.
    if (operation.kind == OpKind::reduce && program.is_voxels(builder[operands[0]].rows)) return {};
    if (std::ranges::all_of(operands, is_constant)) return fold_whole(builder, operation);
    if (operation.kind == OpKind::transform && is_constant(operands[1])) {
      return fold_matrix(builder, operation);
    }
    if (operation.kind != OpKind::binary) return {};
    if (operation.binary == Binary::divide && keep_divisions) return {};
    return fold_arithmetic(builder, operation, is_constant(operands[0]));
  });
}

}  // namespace pointmill
