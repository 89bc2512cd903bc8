#pragma once

#include <vector>

#include "program/program.h"

namespace pointmill {

/// For each value, whether the operations that make it rule out a negative number.
std::vector<bool> find_never_negative(const Program& program);

/// Multiplies each channel of `value` by a positive factor, by changing the constants of what makes
/// it. Returns false, and changes nothing, if something else would see the change or a constant
/// would leave the range of its format. `uses` is `count_uses(program)`.
bool fold_scale(Program& program, const std::vector<int>& uses, ValueId value,
                const std::vector<double>& factors);

}  // namespace pointmill
