#include "backend/cpu/cpu.h"

#include <utility>

#include "backend/cpu/executable.h"
#include "program/analysis.h"
#include "program/lower.h"
#include "program/verify.h"

namespace pointmill::cpu {

StagedProgram plan(const Program& program) {
  StagedProgram staged{.program = lower(program)};
  // A core does about 16 multiply-adds in the time that one value takes to go to memory and back.
  staged.stages = plan_stages(staged.program, {.recompute_limit = 16});
  return staged;
}

std::vector<Precision> precisions() {
  if (has_bf16()) return {Precision::fp32, Precision::bf16, Precision::int8};
  return {Precision::fp32, Precision::int8};
}

std::optional<int> fastest_pair_bound() {
  return gains_from_bounded_pairs() ? std::optional(pair_bound) : std::nullopt;
}

void require_precision(Precision precision) { choose_instruction_set({precision}); }

std::unique_ptr<Executable> compile(StagedProgram staged, int threads) {
  verify_numbers(staged.program);
  std::set<Precision> used;
  for (const Operation& operation : staged.program.operations) {
    if (is_product(operation)) used.insert(operation.precision);
  }
  return make_executable(std::move(staged), choose_instruction_set(used), threads);
}

}  // namespace pointmill::cpu
