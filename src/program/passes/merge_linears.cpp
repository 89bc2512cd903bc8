// Multiplies out two linears with nothing between them, where one is cheaper than both.

#include <algorithm>

#include "base/thread_pool.h"
#include "program/passes/passes.h"

namespace pointmill {
namespace {

// Up to this many multiply-adds, a layer for each cloud costs less than one more dependent step.
constexpr std::int64_t free_for_each_cloud = 1 << 18;

ValueId merge(Rewriter& builder, const Operation& first, const Operation& second) {
  const std::size_t middle = first.channels;
  const std::size_t inputs = first.weights.size() / middle;
  std::vector<double> weights(second.channels * inputs);
  std::vector<double> bias(second.bias.begin(), second.bias.end());
  bias.resize(second.channels);
  // A thread pays for itself from here on, as with a convolution of many channels.
  const bool is_large = weights.size() * middle > std::size_t{1} << 24;
  ThreadPool(is_large ? 0 : 1).for_each(second.channels, [&](std::size_t n, int /*thread*/) {
    for (std::size_t m = 0; m < middle; ++m) {
      const double weight = second.weights[n * middle + m];
      const float* row = first.weights.begin() + m * inputs;
      for (std::size_t k = 0; k < inputs; ++k) weights[n * inputs + k] += weight * row[k];
      if (!first.bias.empty()) bias[n] += weight * first.bias[m];
    }
  });
  return builder.linear(first.operands[0], to_numbers(weights), to_numbers(bias));
}

}  // namespace

Rewritten merge_linears(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& second) -> Replacement {
    if (second.kind != OpKind::linear) return {};
    const auto first = builder.absorbable(second.operands[0], OpKind::linear);
    if (!first) return {};
    const std::int64_t merged =
        std::int64_t{second.channels} * builder[first->operands[0]].channels;
    const std::int64_t separate =
        multiply_adds(builder.program(), *first) + multiply_adds(builder.program(), second);
    if (merged > std::max(separate, second.rows == cloud_rows ? free_for_each_cloud : 0)) return {};
    return merge(builder, *first, second);
  });
}

}  // namespace pointmill
