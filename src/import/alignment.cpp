#include "import/alignment.h"

#include <algorithm>

#include "base/fail.h"

namespace pointmill::lifting {
namespace {

[[noreturn]] void refuse_mismatch(bool clouds, bool constant) {
  if (clouds) fail("it depends on a cloud's place in the batch, which mixes clouds");
  throw VariesByPoint(constant
                          ? "its constants differ from point to point, so it depends on point order"
                          : "it lines up points with channels, so it depends on point order");
}

/// The sizes that all operands' axes are cut into.
Shape common_cuts(const Axes& axes, std::int64_t size) {
  const auto rows_in = [](const Axis& axis) {
    return size_of(only(Role::cloud, axis)) * size_of(only(Role::point, axis));
  };
  Axes varying;
  for (const Axis& axis : axes) {
    if (only(Role::copy, axis) != axis) varying.push_back(axis);
  }
  // Copies give way to the others; among themselves, the finest says most.
  const Axis& model = varying.empty() ? *std::ranges::max_element(axes, {}, &Axis::size)
                                      : *std::ranges::max_element(varying, {}, rows_in);
  if (varying.size() > 1 && !has_rows(model)) return size == 1 ? Shape{} : Shape{size};
  Shape cuts;
  for (const Factor& factor : flatten(renumber_channels({model}))) cuts.push_back(factor.size);
  return cuts;
}

void decide_role(Slot& slot, const std::vector<Lifted>& operands) {
  for (const Factor& factor : flatten(slot.parts)) {
    if (factor.role > slot.factor.role)
      slot.factor = {factor.role, slot.factor.size, factor.stride};
  }
  if (!slot.factor.is_row()) return;
  for (std::size_t operand = 0; operand < operands.size(); ++operand) {
    const Axis& part = slot.parts[operand];
    if (only(Role::copy, part) == part || part == Axis{slot.factor}) continue;
    refuse_mismatch(slot.factor.role == Role::cloud, operands[operand].is_constant());
  }
}

}  // namespace

Slots align(const std::vector<Lifted>& operands) {
  Shape shape;
  for (const Lifted& operand : operands) {
    shape = interpreter::broadcast_shape(shape, operand.shape());
  }
  std::ranges::for_each(operands, require_whole);
  if (interpreter::element_count(shape) == 0) fail("it computes on an empty tensor");
  Slots slots;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Axes own;
    for (const Lifted& operand : operands) {
      const std::int64_t at = axis - std::ssize(shape) + operand.rank();
      const bool spread = at < 0 || operand.axes[at].empty();
      own.push_back(spread ? simple_axis(Role::copy, shape[axis]) : merge(operand.axes[at]));
    }
    const Shape cuts = common_cuts(own, shape[axis]);
    const std::size_t first = slots.size();
    for (const std::int64_t size : cuts) slots.push_back({{Role::copy, size}, axis});
    for (const Axis& factors : own) {
      const bool copies = only(Role::copy, factors) == factors;
      const auto parts = regroup(copies ? simple_axis(Role::copy, shape[axis]) : factors, cuts);
      if (!parts) refuse_mismatch(false, false);
      for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
        slots[first + cut].parts.push_back((*parts)[cut]);
      }
    }
  }
  Axis all;
  for (Slot& slot : slots) {
    decide_role(slot, operands);
    all.push_back(slot.factor);
  }
  if (size_of(only(Role::cloud, all)) > operands[0].lifting->clouds.size) {
    fail("it pairs each cloud with the others of the batch, which mixes clouds");
  }
  if (size_of(only(Role::point, all)) > operands[0].lifting->points.size) {
    fail(
        "it pairs each point with the others, as neighbour search and self-attention do; only "
        "per-point layers and pooling are supported");
  }
  return slots;
}

Slots channel_slots(Slots slots) {
  std::erase_if(slots, [](const Slot& slot) { return slot.factor.role != Role::channel; });
  return slots;
}

Axis order_of(const Slots& slots, std::size_t operand) {
  Axes parts;
  for (const Slot& slot : slots) parts.push_back(slot.parts[operand]);
  return flatten(parts);
}

Axes axes_of(const Slots& slots, std::int64_t rank) {
  Axes axes(rank);
  for (const Slot& slot : slots) axes[slot.axis].push_back(slot.factor);
  return axes;
}

}  // namespace pointmill::lifting
