#pragma once

#include <vector>

#include "precision/plan.h"

namespace pointmill {

/// A CPU skips a linear's 8-bit inputs four at a time, where all four are zero. This puts channels
/// that fall silent together side by side, in the linear and in what makes its input, unless
/// something else would see that. Returns the layer's calibration in the new order.
Calibration group_silent_channels(Program& program, const std::vector<int>& uses, ValueId linear,
                                  const PlannedLayer& layer);

}  // namespace pointmill
