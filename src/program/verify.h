#pragma once

#include "program/program.h"

namespace pointmill {

/// Throws unless `operation` is well formed at `position` of `program`.
void verify_operation(const Program& program, const Operation& operation, ValueId position);
void verify(const Program& program);
/// Throws unless each 8-bit linear keeps its contract. It reads every weight, so it is for programs
/// that enter or leave the process.
void verify_numbers(const Program& program);

}  // namespace pointmill
