#pragma once

#include "program/stages.h"

namespace pointmill::cuda {

/// Cuts a lowered program into stages that the generator can write.
///
/// A value of up to `held` channels is narrow: it is whole in registers. A wider one exists only a
/// slice at a time, inside the loop of whatever consumes it.
std::vector<Stage> cut_stages(const Program& program, int held);

bool is_cloud_linear(const Operation& operation);

}  // namespace pointmill::cuda
