#include "backend/cpu/cpu.h"

#include <utility>

#include "backend/cpu/executable.h"
#include "program/lower.h"

namespace pointmill::cpu {

StagedProgram plan(const Program& program) {
  StagedProgram staged{.program = lower(program)};
  // A core does about 16 multiply-adds in the time that one value takes to go to memory and back.
  staged.stages = plan_stages(staged.program, {.recompute_limit = 16});
  return staged;
}

std::unique_ptr<Executable> compile(StagedProgram staged, Precision precision, int threads) {
  return make_executable(std::move(staged), choose_instruction_set(precision), threads);
}

}  // namespace pointmill::cpu
