#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/cpu/instruction_set.h"
#include "program/stages.h"

namespace pointmill::cpu {

std::unique_ptr<Executable> make_executable(StagedProgram staged, InstructionSet set, int threads);

}  // namespace pointmill::cpu
