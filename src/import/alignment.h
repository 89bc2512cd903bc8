#pragma once

#include "import/lifted.h"

namespace pointmill::lifting {

/// One factor of the result of broadcasting several tensors against each other.
struct Slot {
  Factor factor;
  std::int64_t axis;
  Axes parts;  ///< For each operand, its factors that lie here: copies, if it does not vary.

  bool varies(std::size_t operand) const { return has(factor.role, parts[operand]); }
};
using Slots = std::vector<Slot>;

/// Lines up the axes, from the last. Refuses where points meet channels or other points.
Slots align(const std::vector<Lifted>& operands);
Slots channel_slots(Slots slots);
/// An operand's factors, in the order of the slots.
Axis order_of(const Slots& slots, std::size_t operand);
Axes axes_of(const Slots& slots, std::int64_t rank);

}  // namespace pointmill::lifting
