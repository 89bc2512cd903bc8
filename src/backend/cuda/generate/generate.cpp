#include "backend/cuda/generate/generate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/cuda/generate/cuts.h"
#include "backend/cuda/generate/stage_kernels.h"
#include "program/lower.h"
#include "program/rewrite.h"

namespace pointmill::cuda {
namespace {

// Of a thread's 255 registers, the rest go to addresses, counters and temporaries.
constexpr int register_budget = 192;

// FP16 has little range. A layer whose weights are all tiny, or too large, is computed with them
// scaled by a power of two, which is exact, and scaled back in FP32.
Replacement rescale_weights(Rewriter& builder, const Operation& linear) {
  if (linear.kind != OpKind::linear) return {};
  float largest = 0;
  for (const float weight : linear.weights) largest = std::max(largest, std::abs(weight));
  if (!std::isnormal(largest) || (largest >= 0x1p-10F && largest < 0x1p15F)) return {};
  const int exponent = std::ilogb(largest);
  std::vector<float> weights = linear.weights.copy();
  for (float& weight : weights) weight = std::ldexp(weight, -exponent);
  std::vector<float> bias = linear.bias.copy();
  bias.resize(linear.channels);
  return builder.affine(builder.linear(linear.operands[0], std::move(weights)),
                        std::vector(linear.channels, std::ldexp(1.0F, exponent)), std::move(bias));
}

Kernel fitted_tile_kernel(const Program& program, const Stage& stage,
                          const std::vector<ValueId>& checked, const Target& target, int held) {
  for (int slice = 128;; slice /= 2) {
    Kernel kernel = tile_kernel(program, stage, checked, target, {held, slice});
    if (kernel.live_registers <= register_budget || slice == 32) return kernel;
  }
}

// An output can be made NaN only if an earlier kernel has looked at all the inputs. The first stage
// does that for the points, unless it writes an output itself.
bool can_check_points(const Program& program, const Stage& first) {
  return first.rows == point_rows &&
         std::ranges::none_of(program.outputs, [&](const Output& output) {
           return std::ranges::binary_search(first.stores, output.value);
         });
}

std::vector<Kernel> write_kernels(const StagedProgram& staged, const Target& target, int held) {
  const Program& program = staged.program;
  std::vector<Kernel> kernels{plan_batch_kernel()};
  std::vector<ValueId> checked_by_first;
  for (const RowSetId rows : {cloud_rows, point_rows}) {
    std::vector<ValueId> inputs = program.inputs;
    std::erase_if(inputs, [&](ValueId input) { return program[input].rows != rows; });
    if (rows == point_rows && can_check_points(program, staged.stages[0])) {
      checked_by_first = inputs;
    } else if (!inputs.empty()) {
      kernels.push_back(fitted_tile_kernel(program, {rows}, inputs, target, held));
    }
  }
  for (int index = 0; index < std::ssize(staged.stages); ++index) {
    const Stage& stage = staged.stages[index];
    kernels.push_back(is_cloud_linear(program[stage.stores[0]])
                          ? cloud_linear_kernel(program, stage, target)
                          : fitted_tile_kernel(program, stage, std::exchange(checked_by_first, {}),
                                               target, held));
    kernels.back().stage = index;
    for (const ValueId value : stage.stores) {
      if (program[value].kind == OpKind::reduce && program[value].reduction == Reduction::sum) {
        kernels.push_back(finish_sums_kernel(program, value));
        kernels.back().stage = index;
      }
    }
  }
  return kernels;
}

}  // namespace

Generated generate(const Program& program, const Target& target) {
  Generated generated{target, {lower(program)}};
  StagedProgram& staged = generated.staged;
  if (target.precision == Precision::fp16) {
    staged.program = rewrite(staged.program, rescale_weights).program;
  }
  // Holding wider values fuses more, as long as they fit in the registers.
  for (const int held : {256, 128, 64}) {
    staged.stages = cut_stages(staged.program, held);
    generated.kernels = write_kernels(staged, target, held);
    const bool fits = std::ranges::all_of(generated.kernels, [](const Kernel& kernel) {
      return kernel.live_registers <= register_budget;
    });
    if (fits) break;
  }
  return generated;
}

}  // namespace pointmill::cuda
