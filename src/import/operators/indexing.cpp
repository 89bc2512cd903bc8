#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"
#include "interpreter/parameters.h"

namespace pointmill::lifting {
namespace {

// Converters write "to the end" as a number of at least this size.
constexpr double open_end = 1e9;

bool comes_from_sizes(const Value& value, std::size_t at) {
  return value.sources && value.sources->at(at) != Value::plain;
}

/// Whether a Slice's range, which covers its axis at the sizes being tried, does so at all sizes.
bool always_covers(const Site& site, std::size_t at, std::int64_t size) {
  const auto reaches = [&](std::size_t input, double sign) {
    const double bound = site.sized_call[input].at(at) * sign;
    return bound >= open_end ||
           (comes_from_sizes(site.value(input), at) && bound >= static_cast<double>(size));
  };
  return (site.sized_call[1].at(at) == 0 || reaches(1, -1)) && reaches(2, 1);
}

/// Slice, Split and Pad.
Lifted take_ranges(const Site& site) {
  const bool slices = site.node.type == "Slice";
  Lifted x = site[0];
  const auto ranges = interpreter::ranges(slices ? site.sized_call : site.call, x.shape());
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    const interpreter::AxisRange& range = ranges[at];
    const int axis = range.axis;
    const std::int64_t size = size_of(x.axes[axis]);
    const auto grows = [&](Extent extent) { return extent.dynamic && extent.divides(size); };
    const bool dynamic = grows(site.lifting.points) || grows(site.lifting.clouds);
    if (range.start == 0 && range.count == size && range.step == 1 &&
        (!slices || !dynamic || always_covers(site, at, size))) {
      continue;
    }
    require_channels(x, axis, site.node.type == "Pad" ? "pads" : "cuts or reverses");
    for (std::size_t input = 1; input < site.inputs.size(); ++input) {
      if (slices && site.has(input) && comes_from_sizes(site.value(input), at)) {
        fail("the channels that it keeps depend on the number of points or clouds");
      }
    }
    if (site.node.type == "Pad") {
      Shape edge = x.shape();
      edge[axis] = 1;
      const bool has_fill = site.has(2) && interpreter::element_count(site.value(2).shape()) > 0;
      x = concat({x, expand(has_fill ? site[2] : scalar(site.lifting, 0), edge)}, axis);
    }
    if (range.count > max_channels) fail("it keeps more than {} channels", max_channels);
    x = take(x, axis, interpreter::indices_in(site.call, range, size));
  }
  return x;
}

/// With a new last axis of `classes`. A negative index counts from the end.
Lifted one_hot(Lifted indices, std::int64_t classes) {
  if (classes < 1 || classes > max_channels) fail("it has {} classes", classes);
  const Integers numbers = count_from(0, classes);
  const Lifted each = lift_constant(*indices.lifting, {onnx::DataType::int64, {classes}, numbers});
  indices.axes.emplace_back();
  return binary(Binary::equal, indices + (0 > indices) * static_cast<double>(classes), each);
}

/// 0 where an index was in range. Otherwise it is 0 / 0, so that the fault shows as NaN.
Lifted nan_if_out_of_range(const Lifted& hot, std::int64_t classes_axis) {
  return 0 / reduce(Reduction::sum, hot, {classes_axis});
}

/// Indices that come from the data, as an embedding's do, become a product with their one-hot form.
Lifted look_up(const Lifted& table, int axis, const Lifted& indices) {
  require_channels(table, axis, "picks from");
  const Lifted hot = one_hot(indices, size_of(table.axes[axis]));
  const std::int64_t rank = table.rank() + indices.rank();
  const std::int64_t classes_axis = axis + indices.rank();
  Integers hot_order = count_from(0, hot.rank());
  hot_order.insert(hot_order.begin(), axis, -1);
  hot_order.resize(rank, -1);
  Integers table_order = count_from(0, table.rank());
  table_order.insert(table_order.begin() + axis, indices.rank(), -1);
  const Lifted entries = transpose(table, table_order);
  const Lifted marks = transpose(hot, hot_order);
  const Lifted fault = nan_if_out_of_range(marks, classes_axis);
  // In a product, an infinite entry would make NaN of all the others.
  if (!std::ranges::all_of(table.numbers, [](float entry) { return std::isfinite(entry); })) {
    return reduce(Reduction::sum, binary(Binary::keep, entries, marks), {classes_axis}) + fault;
  }
  return contract(marks + fault, entries, {classes_axis});
}

Lifted gather(const Site& site) {
  const Lifted x = site[0];
  const int axis = site.call.axis(0, x.axes.size());
  const Shape shape = interpreter::gathered(x.shape(), axis, site.value(1).shape());
  require_channels(x, axis, "picks from");
  if (site.value(1).lifted) return reshape(look_up(x, axis, site[1]), shape);
  Integers indices = site.call[1].integers();
  for (std::int64_t& index : indices) {
    index = interpreter::resolve_index(index, size_of(x.axes[axis]));
  }
  return reshape(take(x, axis, indices), shape);
}

Lifted gather_nd(const Site& site) {
  Lifted x = site[0];
  const interpreter::Tensor& tuples = site.call[1];
  const std::int64_t depth = tuples.shape.empty() ? 0 : tuples.shape.back();
  if (depth < 1 || depth > x.rank()) fail("its indices do not fit its data");
  if (site.node.integer("batch_dims", 0) != 0) fail("batch_dims is not supported");
  const Shape shape = x.shape();
  const Integers parts = tuples.integers();
  Integers indices(parts.size() / depth);
  for (std::int64_t at = 0; at < std::ssize(parts); ++at) {
    const std::int64_t size = shape[at % depth];
    indices[at / depth] = indices[at / depth] * size + interpreter::resolve_index(parts[at], size);
  }
  x.axes[0] = flatten({x.axes.begin(), x.axes.begin() + depth});
  x.axes.erase(x.axes.begin() + 1, x.axes.begin() + depth);
  const Shape listed(tuples.shape.begin(), tuples.shape.end() - 1);
  return reshape(take(x, 0, indices), interpreter::gathered(x.shape(), 0, listed));
}

/// The axis of a GatherElements or ScatterElements, along which alone the shapes may differ.
int elements_axis(const Site& site, const Lifted& x, const Lifted& indices) {
  const int axis = site.call.axis(0, x.axes.size());
  require_channels(x, axis, "indexes");
  if (indices.rank() != x.rank() || interpreter::gathered(indices.shape(), axis, {}) !=
                                        interpreter::gathered(x.shape(), axis, {})) {
    fail("its indices have to cover the other axes");
  }
  return axis;
}

Lifted gather_elements(const Site& site) {
  Lifted x = site[0];
  const Lifted indices = site[1];
  const int axis = elements_axis(site, x, indices);
  const std::int64_t last = x.rank();
  const Lifted hot = one_hot(indices, size_of(x.axes[axis]));
  x.axes.emplace_back();
  std::swap(x.axes[axis], x.axes[last]);
  const Lifted picked = reduce(Reduction::sum, binary(Binary::keep, x, hot), {last});
  return reshape(picked + nan_if_out_of_range(hot, last), indices.shape());
}

Lifted scatter_elements(const Site& site) {
  if (site.node.text("reduction", "none") != "none") fail("only plain assignment is supported");
  Lifted x = site[0];
  const Lifted indices = site[1];
  const Lifted updates = site[2];
  const int axis = elements_axis(site, x, indices);
  const std::int64_t size = size_of(x.axes[axis]);
  const std::int64_t count = size_of(indices.axes[axis]);
  if (updates.shape() != indices.shape() || count > size) fail("its updates do not fit its data");
  for (std::int64_t at = 0; at < count; ++at) {
    Lifted hot = one_hot(take(indices, axis, {at}), size);
    hot.axes[axis] = hot.axes.back();
    hot.axes.pop_back();
    x = where(hot, take(updates, axis, {at}), x) + nan_if_out_of_range(hot, axis);
  }
  return x;
}

Lifted one_hot_operator(const Site& site) {
  const Lifted indices = site[0];
  const Integers depth = site.call[1].integers();
  const std::vector<double> values = site.call[2].numbers();
  if (depth.size() != 1 || values.size() != 2) fail("it needs one depth and two values");
  Integers order = count_from(0, indices.rank());
  order.insert(order.begin() + site.call.axis(-1, order.size() + 1), indices.rank());
  const Lifted whole = is_floating(site.value(0).type) ? truncate(indices) : indices;
  const Lifted hot = one_hot(whole, depth[0]);
  if (values == std::vector{0.0, 1.0}) return transpose(hot, order);
  return transpose(where(hot, scalar(site.lifting, values[1]), scalar(site.lifting, values[0])),
                   order);
}

Lifted triangle(const Site& site) {
  const Lifted x = site[0];
  if (x.rank() < 2) fail("its input is not a matrix");
  for (const std::int64_t axis : {x.rank() - 2, x.rank() - 1}) {
    require_channels(x, axis, "keeps a triangle along");
  }
  const double diagonal = site.has(1) ? site.call[1].scalar() : 0;
  const double side = site.node.integer("upper", 1) != 0 ? 1 : -1;
  const std::int64_t columns = size_of(x.axes.back());
  const Shape shape{size_of(x.axes[x.rank() - 2]), columns};
  std::vector<float> mask = interpreter::allocate<float>(shape);
  for (std::int64_t at = 0; at < std::ssize(mask); ++at) {
    const std::int64_t above = at % columns - at / columns;
    if ((static_cast<double>(above) - diagonal) * side >= 0) mask[at] = 1;
  }
  return binary(Binary::keep, x,
                lift_constant(site.lifting, {onnx::DataType::float32, shape, mask}));
}

Lifted concat_operator(const Site& site) {
  std::vector parts{site[0]};
  for (std::size_t input = 1; input < site.inputs.size(); ++input) parts.push_back(site[input]);
  const int axis = site.call.axis(0, parts[0].axes.size());
  // Keras writes upsampling as one tensor joined to itself, once for each point.
  const std::vector<std::string>& names = site.node.inputs;
  if (parts[0].axes[axis].empty() && std::ranges::count(names, names[0]) == std::ssize(names)) {
    parts[0].axes[axis] = simple_axis(Role::copy, std::ssize(names));
    return parts[0];
  }
  return concat(std::move(parts), axis);
}

}  // namespace

Operators indexing_operators() {
  return {{"Concat", concat_operator}, {"GatherElements", gather_elements},
          {"GatherND", gather_nd},     {"ScatterElements", scatter_elements},
          {"Gather", gather},          {"OneHot", one_hot_operator},
          {"Pad", take_ranges},        {"Slice", take_ranges},
          {"Split", take_ranges},      {"Trilu", triangle}};
}

}  // namespace pointmill::lifting
