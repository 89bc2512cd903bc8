#include "study/breakdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "precision/judge.h"
#include "program/analysis.h"
#include "program/builder.h"
#include "program/simulate.h"

namespace pointmill::studies {
namespace {

// The same operations, with two outputs for each: its highest and lowest value in a cloud.
Program with_bounds(const Program& program) {
  Builder builder(program.row_sets);
  for (const Operation& operation : program.operations) builder.append(operation);
  for (ValueId value = 0; value < program.size(); ++value) {
    for (const Reduction reduction : {Reduction::max, Reduction::min}) {
      ValueId bound = is_search(program[value]) ? builder.constant(cloud_rows, std::vector{0.0F})
                                                : builder.channel_reduce(reduction, value);
      while (builder[bound].rows != cloud_rows) bound = builder.reduce(reduction, bound);
      builder.output("", bound);
    }
  }
  return builder.finish();
}

std::string cause_of(const Operation& operation, const Outputs& bounds) {
  float input = 0;
  for (const std::size_t operand : operation.operands) {
    const float lowest = operation.never_negative ? 0 : bounds[2 * operand + 1][0];
    input = std::max({input, bounds[2 * operand][0], -lowest});
  }
  if (operation.kind == OpKind::rounded) {
    const std::string format = to_string(operation.format);
    if (bits(operation.format) > 8) {
      return fmt::format("its input reaches {:.3g}, and {} ends at {:g}", input, format,
                         operation.input_limit);
    }
    return fmt::format("its input reaches {:.3g} times the limit that calibration set for {}",
                       input / operation.input_limit, format);
  }
  const auto is_finite = [](float number) { return std::isfinite(number); };
  if (!std::ranges::all_of(operation.weights, is_finite) ||
      !std::ranges::all_of(operation.bias, is_finite)) {
    return "one of its weights is not finite in its format";
  }
  return fmt::format("its FP32 arithmetic gives NaN or infinity from inputs of up to {:.3g}",
                     input);
}

}  // namespace

std::optional<Breakdown> find_breakdown(const Subject& subject, const Program& program,
                                        std::int64_t cloud) {
  const Program simulation = simulated(program);
  Samples one = subject.test.without_clouds();
  one.append(subject.test, cloud);
  const Outputs bounds = run_on_cpu(with_bounds(simulation), one, subject.engine.threads);
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (std::isfinite(bounds[i][0])) continue;
    const Operation& operation = simulation.operations[i / 2];
    return Breakdown{operation.name, cause_of(operation, bounds)};
  }
  return std::nullopt;
}

}  // namespace pointmill::studies
