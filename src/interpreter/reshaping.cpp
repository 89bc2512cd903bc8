#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "interpreter/parameters.h"

namespace pointmill::interpreter {
namespace {

Shape requested_shape(const Call& call, const Shape& shape) {
  Shape result = call[1].integers();
  if (call.node.integer("allowzero", 0) == 0) {
    for (std::size_t axis = 0; axis < std::min(result.size(), shape.size()); ++axis) {
      if (result[axis] == 0) result[axis] = shape[axis];
    }
  }
  if (const auto open = std::ranges::find(result, -1); open != result.end()) {
    *open = 1;
    *open = element_count(shape) / std::max<std::int64_t>(element_count(result), 1);
  }
  return result;
}

Shape flattened(const Call& call, const Shape& shape) {
  const bool at_end = call.node.integer("axis", 1) == std::ssize(shape);
  const auto cut = at_end ? shape.end() : shape.begin() + call.axis(1, shape.size());
  return {element_count({shape.begin(), cut}), element_count({cut, shape.end()})};
}

Shape squeezed(const Call& call, Shape shape) {
  constexpr std::int64_t gone = -1;
  const Integers axes = call.integers("axes", 1);
  for (const std::int64_t axis : axes) shape[resolve_index(axis, std::ssize(shape))] = gone;
  std::erase(shape, axes.empty() ? 1 : gone);
  return shape;
}

Shape unsqueezed(const Call& call, Shape shape) {
  Integers axes = call.integers("axes", 1);
  for (std::int64_t& axis : axes) axis = resolve_index(axis, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("it names an axis twice");
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return shape;
}

Tensor reshape(const Call& call) {
  return {call[0].type, reshaped(call, call[0].shape), call[0].values};
}

Tensor transpose(const Call& call) {
  const Integers source_strides = row_major_strides(call[0].shape);
  Shape shape;
  Integers strides;
  for (const std::int64_t axis : permutation(call, source_strides.size())) {
    shape.push_back(call[0].shape[axis]);
    strides.push_back(source_strides[axis]);
  }
  return strided(call[0], shape, strides);
}

Tensor tile(const Call& call) {
  const Shape& source = call[0].shape;
  const Integers times = repeats(call, source.size());
  const Integers source_strides = row_major_strides(source);
  Shape pairs;
  Shape shape;
  Integers strides;
  for (std::size_t axis = 0; axis < source.size(); ++axis) {
    pairs.insert(pairs.end(), {times[axis], source[axis]});
    strides.insert(strides.end(), {0, source_strides[axis]});
    shape.push_back(element_count({times[axis], source[axis]}));
  }
  return {call[0].type, shape, strided(call[0], pairs, strides).values};
}

}  // namespace

Shape reshaped(const Call& call, const Shape& shape) {
  const std::string& type = call.node.type;
  if (type == "Flatten") return flattened(call, shape);
  if (type == "Unsqueeze") return unsqueezed(call, shape);
  Shape result = type == "Squeeze" ? squeezed(call, shape) : requested_shape(call, shape);
  if (element_count(result) != element_count(shape)) {
    throw ShapeError(fmt::format("shape {} cannot become {}", to_string(shape), to_string(result)));
  }
  return result;
}

Integers permutation(const Call& call, std::size_t rank) {
  Integers reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Integers order = call.node.integers("perm");
  if (order.empty()) return reversed;
  if (!std::ranges::is_permutation(order, reversed)) {
    fail("{} is not an order of {} axes", to_string(order), rank);
  }
  return order;
}

Integers repeats(const Call& call, std::size_t rank) {
  Integers times = call[1].integers();
  if (times.size() != rank) fail("it has {} repeats for {} axes", times.size(), rank);
  return times;
}

Operators reshaping_operators() {
  return {
      {"Expand", [](const Call& call) { return expand(call[0], call[1].integers()); }},
      {"Flatten", reshape},
      {"Identity", [](const Call& call) { return call[0]; }},
      {"Reshape", reshape},
      {"Squeeze", reshape},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", reshape},
  };
}

}  // namespace pointmill::interpreter
