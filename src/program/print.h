#pragma once

#include <string>

#include "pointmill/inspect.h"
#include "program/stages.h"

namespace pointmill {

/// A line for each operation.
std::string print(const Program& program);

StageReport describe(const Program& program, const Stage& stage);

}  // namespace pointmill
