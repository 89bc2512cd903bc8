#pragma once

#include <memory>

#include "backend/backend.h"
#include "pointmill/options.h"
#include "program/stages.h"

namespace pointmill::cpu {

/// Lowers the program and cuts it into the stages that `compile` runs.
StagedProgram plan(const Program& program);

std::unique_ptr<Executable> compile(StagedProgram staged, Precision precision, int threads);

}  // namespace pointmill::cpu
