#include <algorithm>
#include <cmath>
#include <numeric>

#include "interpreter/parameters.h"

namespace pointmill::interpreter {
namespace {

Tensor reduce(const Call& call, double start, double (*combine)(double total, double value)) {
  const Tensor& source = call[0];
  const Integers axes = reduced_axes(call, source.shape.size());
  Shape kept = source.shape;
  for (const std::int64_t axis : axes) kept[axis] = 1;
  Integers strides = row_major_strides(kept);
  for (const std::int64_t axis : axes) strides[axis] = 0;

  Tensor result = filled(source.type, reduced_shape(call, source.shape, axes), start);
  auto value = source.values.begin();
  for (const int at : strided_offsets(source.shape, strides)) {
    result.values[at] = combine(result.values[at], *value++);
  }
  return result;
}

Tensor reduce_l2(const Call& call) {
  Tensor result = reduce(call, 0, [](double total, double x) { return total + x * x; });
  for (double& value : result.values) value = std::sqrt(value);
  return result;
}

}  // namespace

Integers reduced_axes(const Call& call, std::size_t rank) {
  Integers axes = call.integers("axes", 1);
  if (axes.empty() && call.node.integer("noop_with_empty_axes", 0) == 0) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (std::int64_t& axis : axes) axis = resolve_index(axis, static_cast<std::int64_t>(rank));
  return axes;
}

Shape reduced_shape(const Call& call, const Shape& shape, const Integers& axes) {
  Shape result;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      result.push_back(shape[axis]);
    } else if (call.node.integer("keepdims", 1) != 0) {
      result.push_back(1);
    }
  }
  return result;
}

#define POINTMILL_REDUCE(start, formula) \
  [](const Call& call) { return reduce(call, start, [](double x, double y) { return (formula); }); }

Operators reducing_operators() {
  return {
      {"ReduceL2", reduce_l2},
      {"ReduceMax", POINTMILL_REDUCE(-HUGE_VAL, std::max(x, y))},
      {"ReduceMin", POINTMILL_REDUCE(HUGE_VAL, std::min(x, y))},
      {"ReduceProd", POINTMILL_REDUCE(1, x * y)},
      {"ReduceSum", POINTMILL_REDUCE(0, x + y)},
  };
}

}  // namespace pointmill::interpreter
