// Multiplies out two linears with nothing between them, where one is cheaper than both.

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/thread_pool.h"
#include "program/passes/passes.h"

namespace pointmill {
namespace {

// Up to this many multiply-adds, a layer for each cloud costs less than one more dependent step.
constexpr std::int64_t free_for_each_cloud = 1 << 18;

// So many inputs at a time keep their weights in cache, and let the compiler vectorise the loop.
constexpr std::size_t merged_block = 32;

ValueId merge(Rewriter& builder, const Operation& first, const Operation& second) {
  const std::size_t middle = first.channels;
  const std::size_t inputs = first.weights.size() / middle;
  const float* outer = second.weights.begin();
  std::vector<double> bias(second.bias.begin(), second.bias.end());
  bias.resize(second.channels);
  for (std::size_t i = 0; !first.bias.empty() && i < second.weights.size(); ++i) {
    bias[i / middle] += double{outer[i]} * first.bias[i % middle];
  }
  std::vector<float> weights(second.channels * inputs);
  // A convolution of many channels is worth threads.
  ThreadPool pool(weights.size() * middle > std::size_t{1} << 24 ? 0 : 1);
  pool.for_each(
      divide_up<std::int64_t>(inputs, merged_block), [&](std::size_t block, int /*thread*/) {
        const std::size_t start = block * merged_block;
        const std::size_t count = std::min(merged_block, inputs - start);
        std::vector<std::array<double, merged_block>> inner(middle);
        for (std::size_t m = 0; m < middle; ++m) {
          std::copy_n(first.weights.begin() + m * inputs + start, count, inner[m].begin());
        }
        for (std::size_t n = 0; n < bias.size(); ++n) {
          std::array<double, merged_block> sums{};
          for (std::size_t m = 0; m < middle; ++m) {
            const double weight = outer[n * middle + m];
#pragma GCC unroll 16
            for (std::size_t k = 0; k < merged_block; ++k) sums[k] += weight * inner[m][k];
          }
          std::copy_n(sums.begin(), count, &weights[n * inputs + start]);
        }
      });
  return builder.linear(first.operands[0], std::move(weights), to_numbers(bias));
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
