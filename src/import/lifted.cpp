#include "import/lifted.h"

#include <algorithm>

#include "base/fail.h"
#include "interpreter/allowance.h"

namespace pointmill::lifting {
namespace {

bool is_uniform(const std::vector<float>& values, std::int64_t size, std::int64_t stride) {
  for (auto run = values.begin(); size > 1 && run != values.end(); run += size * stride) {
    if (!std::equal(run + stride, run + size * stride, run)) return false;
  }
  return true;
}

bool is_identity(const std::vector<int>& picks, std::size_t channels) {
  int next = 0;
  return picks.size() == channels &&
         std::ranges::all_of(picks, [&](int pick) { return pick == next++; });
}

/// For each position of `shape` in row-major order, the sum of its indices times `strides`.
std::vector<int> strided_offsets(const Shape& shape, const Integers& strides) {
  std::vector<int> offsets = interpreter::allocate<int>(shape);
  if (offsets.empty()) return offsets;
  // The block of the inner axes is repeated along each outer one.
  std::int64_t block = 1;
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    const auto stride = static_cast<int>(strides[axis]);
    for (std::int64_t at = block; at < block * shape[axis]; ++at) {
      offsets[at] = offsets[at - block] + stride;
    }
    block *= shape[axis];
  }
  return offsets;
}

}  // namespace

Lifted Lifted::with(ValueId result, const Axes& result_axes) const {
  return {lifting, renumber_channels(result_axes), result};
}

Lifted lift_constant(Lifting& lifting, const interpreter::Tensor& tensor) {
  interpreter::Allowance::spend(tensor.size() * std::int64_t{sizeof(float)});
  const interpreter::Tensor floats = tensor.to(onnx::DataType::float32);
  std::vector<float> values(floats.floats().begin(), floats.floats().end());
  const Integers strides = interpreter::row_major_strides(tensor.shape);
  Axes axes;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    // A fixed-shape export repeats a constant for each of its clouds or points.
    const std::int64_t size = tensor.shape[axis];
    const bool repeats = !values.empty() &&
                         (lifting.clouds.divides(size) || lifting.points.divides(size) ||
                          lifting.points.size % size == 0) &&
                         is_uniform(values, size, strides[axis]);
    axes.push_back(simple_axis(repeats ? Role::copy : Role::channel, size, strides[axis]));
  }
  return {.lifting = &lifting, .axes = std::move(axes), .numbers = std::move(values)};
}

Lifted scalar(Lifting& lifting, double value) {
  return lift_constant(lifting, interpreter::filled(onnx::DataType::float32, {}, value));
}

Lifted point_count(Lifting& lifting) { return {&lifting, {}, lifting.builder.count(point_rows)}; }

std::vector<int> channel_offsets(const Lifted& x, const Axis& order) {
  Shape sizes;
  Integers strides;
  for (const Factor& factor : order) {
    if (factor.size == 0) fail("it computes on an empty tensor");
    for (const Extent& extent : {x.lifting->clouds, x.lifting->points}) {
      if (factor.stride == 0 && extent.dynamic && extent.divides(factor.size)) {
        fail("it makes the number of channels depend on the number of points or clouds");
      }
    }
    sizes.push_back(factor.size);
    strides.push_back(factor.stride);
  }
  if (!x.is_constant() && size_of(order) > max_channels) {
    fail("it needs {} channels; the limit is {}", size_of(order), max_channels);
  }
  return strided_offsets(sizes, strides);
}

Numbers pick_numbers(const Lifted& constant, const std::vector<int>& picks) {
  if (is_identity(picks, constant.numbers.size())) return constant.numbers;
  std::vector<float> picked(picks.size());
  std::ranges::transform(picks, picked.begin(), [&](int pick) { return constant.numbers[pick]; });
  return picked;
}

ValueId pick_channels(const Lifted& x, const std::vector<int>& picks, RowSetId rows) {
  Builder& builder = x.builder();
  if (x.is_constant()) return builder.constant(rows, pick_numbers(x, picks));
  return is_identity(picks, builder[x.value].channels) ? x.value : builder.select({x.value}, picks);
}

ValueId dense(const Lifted& x) {
  return pick_channels(x, channel_offsets(x, x.channels()), cloud_rows);
}

void require_whole(const Lifted& x) {
  if (x.pending) {
    fail(
        "'{}' pools only neighbouring points, so the result depends on point order; pool over "
        "all points",
        x.pending_since);
  }
}

Lifted settle_copies(Lifted x, const Integers& axes) {
  const std::int64_t clouds = x.lifting->clouds.size;
  const std::int64_t points = x.lifting->points.size;
  for (const std::int64_t axis : axes) {
    Axis settled;
    for (const Factor& factor : x.axes[axis]) {
      const Axis all = flatten({flatten(x.axes), settled});
      const bool lacks_clouds = clouds > 1 && !has(Role::cloud, all);
      const bool lacks_points = !has(Role::point, all) && !x.pending;
      if (factor.role != Role::copy) {
        settled.push_back(factor);
      } else if (lacks_clouds && factor.size == clouds) {
        settled.push_back({Role::cloud, clouds, 1});
      } else if (lacks_points && factor.size == points) {
        settled.push_back({Role::point, points, 1});
      } else if (lacks_clouds && lacks_points && factor.size == clouds * points) {
        settled.insert(settled.end(), {{Role::cloud, clouds, 1}, {Role::point, points, 1}});
      } else {
        settled.push_back({Role::channel, factor.size, 0});
      }
    }
    x.axes[axis] = settled;
  }
  if (x.rows() == point_rows || !has(Role::point, flatten(x.axes))) return x;
  return x.with(x.builder().broadcast(dense(x), point_rows), x.axes);
}

}  // namespace pointmill::lifting
