#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "interpreter/movement.h"
#include "interpreter/operators/families.h"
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
  std::erase(shape, call.has(1) || call.node.find("axes") ? gone : 1);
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

Outputs reshape(const Call& call) { return {with_shape(call[0], reshaped(call, call[0].shape))}; }

Outputs transpose(const Call& call) {
  return {transposed(call.threads, call[0], permutation(call, call[0].shape.size()))};
}

Outputs broadcast(const Call& call) { return {expand(call.threads, call[0], call[1].integers())}; }

Outputs tile(const Call& call) {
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
  return {with_shape(strided(call.threads, call[0], pairs, strides), shape)};
}

/// DepthToSpace and SpaceToDepth.
Outputs shuffle_blocks(const Call& call) {
  const Shape& shape = call[0].shape;
  const std::int64_t side = call.node.integer("blocksize", 0);
  if (shape.size() != 4 || side < 1) fail("it needs an input with 4 axes, and a block size");
  const std::int64_t area = element_count({side, side});
  const bool channels_first = call.node.text("mode", "DCR") == "CRD";
  const auto shuffled = [&](const Shape& parts, const Integers& order) {
    return transposed(call.threads, with_shape(call[0], parts), order);
  };
  const auto [batch, depth, height, width] = std::array{shape[0], shape[1], shape[2], shape[3]};
  if (call.node.type == "SpaceToDepth") {
    const Tensor result =
        shuffled({batch, depth, height / side, side, width / side, side},
                 channels_first ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4});
    return {with_shape(result, {batch, element_count({depth, area}), height / side, width / side})};
  }
  const Tensor result =
      channels_first
          ? shuffled({batch, depth / area, side, side, height, width}, {0, 1, 4, 2, 5, 3})
          : shuffled({batch, side, side, depth / area, height, width}, {0, 3, 4, 1, 5, 2});
  return {with_shape(result, {batch, depth / area, height * side, width * side})};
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
      {"DepthToSpace", shuffle_blocks},
      {"Expand", broadcast},
      {"Flatten", reshape},
      {"Identity", [](const Call& call) { return Outputs{call[0]}; }},
      {"Reshape", reshape},
      {"SpaceToDepth", shuffle_blocks},
      {"Squeeze", reshape},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", reshape},
  };
}

}  // namespace pointmill::interpreter
