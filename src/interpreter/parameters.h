#pragma once

#include "interpreter/call.h"

// What a node's attributes and constant inputs mean for a first input of a given shape. These do
// not read that input's values, so the lifter shares them. Each is defined beside its operator.
namespace pointmill::interpreter {

/// The shape after a Reshape, Flatten, Squeeze or Unsqueeze.
Shape reshaped(const Call& call, const Shape& shape);
/// For each axis after a Transpose, the axis that it was.
Integers permutation(const Call& call, std::size_t rank);
/// For each axis, how often a Tile repeats it.
Integers repeats(const Call& call, std::size_t rank);

/// The positions that a Slice, Split or Pad keeps of one axis. A Pad's run past the ends.
struct AxisRange {
  int axis;
  std::int64_t start;
  std::int64_t count;
  std::int64_t step = 1;
};
/// A Slice has a range for each of its `starts`, in their order.
std::vector<AxisRange> ranges(const Call& call, const Shape& shape);
/// The index that each position reads in an axis of `size`: `size` itself for a Pad's fill value.
Integers indices_in(const Call& call, const AxisRange& range, std::int64_t size);
/// The shape after a Gather along `axis`.
Shape gathered(Shape shape, int axis, const Shape& indices);

/// The axes of a Reduce operator. None means that it reduces nothing.
Integers reduced_axes(const Call& call, std::size_t rank);
/// `shape` with `axes` set to 1, or removed where `keepdims` is 0.
Shape reduced_shape(const Call& call, const Shape& shape, const Integers& axes);
/// The axes of a MeanVarianceNormalization.
Integers normalized_axes(const Call& call, std::int64_t rank);

/// The axes whose sizes a Shape gives.
AxisRange measured_axes(const Call& call, std::int64_t rank);

/// What a ConstantOfShape fills with.
double fill_value(const Call& call);

}  // namespace pointmill::interpreter
