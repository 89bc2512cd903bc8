#pragma once

#include "program/program.h"

namespace pointmill {

/// Throws unless `operation` is well formed at `position` of `program`.
void verify_operation(const Program& program, const Operation& operation, ValueId position);
void verify(const Program& program);

}  // namespace pointmill
