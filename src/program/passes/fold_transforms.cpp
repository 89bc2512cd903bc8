// Turns linear(concat(transform(x, m), x)), or any part of that pattern, into one transform of x.
// The product of the matrix and the weights is then formed once for each cloud.

#include <algorithm>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

// The cloud size at which work for each cloud is weighed against work for each point.
constexpr std::int64_t nominal_points = 1024;

Replacement fold(Rewriter& builder, const Operation& linear) {
  const Program& program = builder.program();
  const std::vector<Pick> picks = picks_of(program, linear.operands[0]);
  const auto found = std::ranges::find_if(
      picks, [&](const Pick& pick) { return program[pick.value].kind == OpKind::transform; });
  if (found == picks.end()) return {};
  const ValueId moved = found->value;
  const Operation transform = program[moved];
  const std::vector<Pick> transformed = picks_of(program, transform.operands[0]);

  std::vector<Pick> sources = transformed;
  for (const Pick& pick : picks) {
    if (pick.value != moved) sources.push_back(pick);
  }
  std::ranges::sort(sources);
  sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
  if (sources.front().value != sources.back().value) return {};

  const std::size_t outputs = linear.channels;
  const std::size_t matrix_size = program[transform.operands[1]].channels;
  const auto folded_size = static_cast<std::int64_t>(sources.size() * outputs);
  const bool frees_transform = builder.used_once(moved) && builder.used_once(linear.operands[0]);
  const std::int64_t saved = multiply_adds(program, linear) - folded_size +
                             (frees_transform ? multiply_adds(program, transform) : 0);
  if (folded_size > max_channels ||
      saved * nominal_points <= folded_size * static_cast<std::int64_t>(matrix_size)) {
    return {};
  }

  // The folded matrix is a linear function of the old one.
  std::vector<double> weights(folded_size * matrix_size);
  std::vector<double> bias(folded_size);
  const auto row_of = [&](const Pick& pick) {
    return (std::ranges::lower_bound(sources, pick) - sources.begin()) * outputs;
  };
  for (std::size_t n = 0; n < outputs; ++n) {
    for (std::size_t i = 0; i < picks.size(); ++i) {
      const double weight = linear.weights[n * picks.size() + i];
      if (picks[i].value != moved) {
        bias[row_of(picks[i]) + n] += weight;
        continue;
      }
      for (std::size_t k = 0; k < transformed.size(); ++k) {
        const std::size_t entry = k * transform.channels + picks[i].channel;
        weights[(row_of(transformed[k]) + n) * matrix_size + entry] += weight;
      }
    }
  }
  const ValueId matrix =
      builder.linear(transform.operands[1], to_numbers(weights), to_numbers(bias));
  const ValueId product = builder.transform(builder.pick(sources), matrix);
  if (linear.bias.empty()) return product;
  return builder.affine(product, std::vector(outputs, 1.0F), linear.bias);
}

}  // namespace

Rewritten fold_transforms(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& operation) -> Replacement {
    return operation.kind == OpKind::linear ? fold(builder, operation) : std::nullopt;
  });
}

}  // namespace pointmill
