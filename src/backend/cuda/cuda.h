#pragma once

#include <memory>

#include "backend/backend.h"
#include "pointmill/options.h"
#include "program/stages.h"

namespace pointmill::cuda {

/// Throws, with the reason, unless there is a driver, a card that is new enough, and NVRTC.
void require_usable(int device);

/// The stages that `compile` would run. Without such a card, those for an H100.
StagedProgram plan(const Program& program, Precision precision, int device);

std::unique_ptr<Executable> compile(const Program& program, Precision precision, int device);

}  // namespace pointmill::cuda
