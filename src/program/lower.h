#pragma once

#include "program/program.h"

namespace pointmill {

/// Rewrites a program into the few operations that kernels implement. In the result there is no
/// softmax, log_softmax or normalize; every reduction is a max or a sum; and each output is a value
/// of its own that is neither an input nor a reduce.
Program lower(const Program& program);

}  // namespace pointmill
