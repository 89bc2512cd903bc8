#include "import/movement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "import/alignment.h"

namespace pointmill::lifting {
namespace {

/// Makes `x` hold the channels `picks`, and keeps what else is known about it.
void repick(Lifted& x, const std::vector<int>& picks) {
  if (x.is_constant()) {
    x.numbers = pick_numbers(x, picks);
  } else {
    x.value = pick_channels(x, picks, x.rows());
  }
}

/// Gives the empty `axis` a size, as the most significant digit of the channel.
Axes with_leading_channels(const Axes& others, std::int64_t axis, std::int64_t size) {
  Axes axes = renumber_channels(others);
  axes[axis] = simple_axis(Role::channel, size, size_of(only(Role::channel, flatten(others))));
  return axes;
}

}  // namespace

Lifted reshape(Lifted x, const Shape& shape) {
  if (interpreter::element_count(shape) != size_of(flatten(x.axes))) {
    throw interpreter::ShapeError(fmt::format("shape {} cannot become {}",
                                              interpreter::to_string(x.shape()),
                                              interpreter::to_string(shape)));
  }
  std::optional<Axes> axes = regroup(flatten(x.axes), shape);
  if (!axes) {
    // Channels that are transposed or repeated can be cut anywhere once they are in order.
    x = settle_copies(x, count_from(0, x.rank()));
    repick(x, channel_offsets(x, x.channels()));
    axes = regroup(flatten(renumber_channels(x.axes)), shape);
  }
  if (!axes) {
    const std::string reason = fmt::format(
        "reshaping {} to {} deals points out among channels or clouds, so it depends on point "
        "order",
        interpreter::to_string(x.shape()), interpreter::to_string(shape));
    // It may fit where the pooling before it takes in all points.
    if (x.pending) throw interpreter::ShapeError(reason);
    throw Error(reason + "; was a transpose meant?");
  }
  x.axes = std::move(*axes);
  return x;
}

Lifted transpose(Lifted x, const Integers& order) {
  Axes axes;
  for (const std::int64_t axis : order) axes.push_back(axis < 0 ? Axis() : x.axes[axis]);
  x.axes = std::move(axes);
  return x;
}

Lifted expand(Lifted x, const Shape& shape) {
  const Shape target = interpreter::broadcast_shape(x.shape(), shape);
  x.axes.insert(x.axes.begin(), target.size() - x.axes.size(), Axis());
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (x.axes[axis].empty()) x.axes[axis] = simple_axis(Role::copy, target[axis]);
  }
  return x;
}

Lifted take(Lifted x, std::int64_t axis, const Integers& indices) {
  require_channels(x, axis, "picks from");
  const Axis taken = std::exchange(x.axes[axis], {});
  const std::int64_t count = std::ssize(indices);
  if (count == 0 || !has(Role::channel, taken)) {
    x.axes[axis] = simple_axis(Role::copy, count);
    return x;
  }
  const std::vector<int> starts = channel_offsets(x, taken);
  Axis rest = x.channels();
  rest.insert(rest.begin(), {Role::channel, count, 0});
  std::vector<int> picks = channel_offsets(x, rest);
  const std::size_t run = picks.size() / indices.size();
  for (std::size_t at = 0; at < picks.size(); ++at) picks[at] += starts[indices[at / run]];
  repick(x, picks);
  x.axes = with_leading_channels(x.axes, axis, count);
  return x;
}

Lifted concat(std::vector<Lifted> parts, std::int64_t axis) {
  const Lifted first = parts[0];
  Shape others = first.shape();
  others[axis] = 1;
  for (const Lifted& part : parts) {
    Shape shape = part.shape();
    if (shape.size() == others.size()) shape[axis] = 1;
    if (shape != others) {
      throw interpreter::ShapeError(fmt::format("shapes {} and {} do not join",
                                                interpreter::to_string(first.shape()),
                                                interpreter::to_string(part.shape())));
    }
  }
  std::erase_if(parts, [&](const Lifted& part) { return size_of(part.axes[axis]) == 0; });
  if (parts.size() < 2) return parts.empty() ? first : parts[0];

  Axes joined;
  RowSetId rows = cloud_rows;
  for (Lifted& part : parts) {
    require_channels(part, axis, "extends");
    joined.push_back(std::exchange(part.axes[axis], {}));
    rows = std::max(rows, part.rows());
  }
  const Slots slots = align(parts);
  std::vector<ValueId> values;
  std::int64_t size = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const Axis order = flatten({joined[part], order_of(channel_slots(slots), part)});
    values.push_back(pick_channels(parts[part], channel_offsets(parts[part], order), rows));
    size += size_of(joined[part]);
  }
  Lifted result{first.lifting, with_leading_channels(axes_of(slots, first.rank()), axis, size),
                first.builder().concat(values)};
  if (std::ranges::all_of(parts, [&](const Lifted& part) {
        return part.tally == first.tally && part.terms_per_point == first.terms_per_point;
      })) {
    result.tally = first.tally;
    result.terms_per_point = first.terms_per_point;
  }
  return result;
}

void require_channels(const Lifted& x, std::int64_t axis, std::string_view verb) {
  if (has(Role::point, x.axes[axis])) {
    fail("it {} the point axis, so it depends on point order", verb);
  }
  if (has(Role::cloud, x.axes[axis])) fail("it {} the batch axis, which mixes clouds", verb);
}

Integers count_from(std::int64_t first, std::int64_t end) {
  Integers integers(std::max<std::int64_t>(end - first, 0));
  std::iota(integers.begin(), integers.end(), first);
  return integers;
}

}  // namespace pointmill::lifting
