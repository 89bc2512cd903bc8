#pragma once

#include <memory>

#include "backend/backend.h"
#include "program/program.h"

namespace pointmill::reference {

/// Runs any program, lowered or not, one operation and one row at a time in float64.
std::unique_ptr<Executable> compile(Program program);

}  // namespace pointmill::reference
