#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"
#include "interpreter/window.h"

// Convolution and pooling. Windows that tile an axis are a reshape to [windows, kernel] and then a
// product or a reduction, so that is the one form that these take.
namespace pointmill::lifting {
namespace {

using interpreter::Window;
using interpreter::window_along;

/// Copies do not count, since they may yet turn out to be points.
bool is_channels(const Axis& axis) { return only(Role::channel, axis) == axis; }

/// Lays the windows along a channel axis end to end, so that they tile it. Padding reads `fill`.
Lifted unfold(const Site& site, const Lifted& x, std::int64_t axis, const Window& window,
              double fill) {
  const std::int64_t count = window.count();
  if (window.index(count - 1, window.kernel - 1) >= window.size + window.after) {
    fail("a window that hangs over the last channel is not supported; turn ceil_mode off");
  }
  if (count > max_channels / window.kernel) fail("it needs more than {} channels", max_channels);
  Integers indices;
  for (std::int64_t at = 0; at < count * window.kernel; ++at) {
    const std::int64_t index = window.index(at / window.kernel, at % window.kernel);
    indices.push_back(index >= 0 && index < window.size ? index : window.size);
  }
  Shape edge = x.shape();
  edge[axis] = 1;
  return take(concat({x, expand(scalar(site.lifting, fill), edge)}, axis), axis, indices);
}

/// Scales unfolded windows so that their mean leaves the padding out.
Lifted discount_padding(const Site& site, const Lifted& x, std::int64_t axis,
                        const Window& window) {
  Shape shape(x.rank(), 1);
  shape[axis] = window.size;
  const Lifted inside = unfold(site, expand(scalar(site.lifting, 1), shape), axis, window, 0);
  shape[axis] = size_of(x.axes[axis]);
  const Shape windows{shape[axis] / window.kernel, window.kernel};
  return x /
         reshape(expand(reduce(Reduction::mean, reshape(inside, windows), {1}), windows), shape);
}

/// For a max, any windows that together cover the points will do as a first stage. This gives
/// their number, or 0 if they miss a point.
std::int64_t covering_windows(const Site& site, const Window& window) {
  const std::int64_t span = window.before + window.size + window.after - window.kernel;
  if (window.dilation > 1 || window.stride > window.kernel || span < 0) return 0;
  std::int64_t last = window.rounds_up ? divide_up(span, window.stride) : span / window.stride;
  if (last * window.stride >= window.before + window.size) --last;
  const bool always = window.rounds_up || window.after >= window.stride - 1 ||
                      site.node.text("auto_pad", "").starts_with("SAME");
  const bool here = last * window.stride + window.kernel >= window.before + window.size;
  return (site.lifting.points.dynamic ? always : here) ? last + 1 : 0;
}

template <Reduction Kind>
Lifted pool(const Site& site) {
  Lifted x = site[0];
  const Shape kernel = site.node.integers("kernel_shape");
  for (std::size_t at = 0; at < kernel.size(); ++at) {
    const Window window = window_along(site.node, x.shape(), kernel, at);
    const auto axis = static_cast<std::int64_t>(at) + 2;
    Shape shape = x.shape();
    shape[axis] = window.size / window.kernel;
    if (!window.tiles() && is_channels(x.axes[axis])) {
      x = unfold(site, x, axis, window, Kind == Reduction::max ? -HUGE_VAL : 0);
      if (Kind == Reduction::mean && site.node.integer("count_include_pad", 0) == 0) {
        x = discount_padding(site, x, axis, window);
      }
      shape[axis] = size_of(x.axes[axis]) / window.kernel;
    } else if (!window.tiles()) {
      const bool points = !x.axes[axis].empty() && only(Role::point, x.axes[axis]) == x.axes[axis];
      if (!points) fail("its windows overlap, skip or pad, which is not supported");
      shape[axis] = Kind == Reduction::max ? covering_windows(site, window) : 0;
      if (shape[axis] == 0) {
        const char* reason =
            "its windows do not take in all points alike, so it depends on point order; use "
            "global pooling";
        if (site.lifting.points.dynamic) throw interpreter::ShapeError(reason);
        throw Error(reason);
      }
      x.axes[axis] = simple_axis(Role::point, shape[axis] * window.kernel);
    }
    Shape split = shape;
    split.insert(split.begin() + axis + 1, window.kernel);
    x = reshape(reduce(Kind, reshape(x, split), {axis + 1}), shape);
  }
  return x;
}

Lifted convolve(const Site& site) {
  Lifted x = site[0];
  const Lifted weights = site[1];
  const Shape in = x.shape();
  const Shape filter = weights.shape();
  const bool transposed = site.node.type == "ConvTranspose";
  const std::int64_t groups = interpreter::groups_of(site.node, in, filter);
  // Both get the axes [batch, group, output, input, windows, kernel, windows, kernel...].
  Shape x_shape{in[0], groups, 1, in[1] / groups};
  Shape weights_shape{1, groups, filter[0] / groups, filter[1]};
  Shape result{in[0], transposed ? filter[1] * groups : filter[0]};
  Integers summed{3};
  const Shape kernel(filter.begin() + 2, filter.end());
  for (std::size_t at = 0; at < kernel.size(); ++at) {
    const Window window = window_along(site.node, x.shape(), kernel, at);
    const auto axis = static_cast<std::int64_t>(at) + 2;
    if (!window.tiles() || (window.kernel > 1 && !has(Role::channel, x.axes[axis]))) {
      require_channels(x, axis, "slides a wide, strided or padded kernel along");
    }
    const auto spreads = [&] {
      const interpreter::Sliding sliding(site.node, in, kernel);
      return window.kernel > 1 || sliding.places[at] != window.size || !sliding.windows[at].tiles();
    };
    if (!window.tiles() && !transposed && is_channels(x.axes[axis])) {
      x = unfold(site, x, axis, window, 0);
    } else if (!window.tiles() || (transposed && spreads())) {
      fail("its windows overlap, skip or pad, which is not supported");
    }
    result.push_back(size_of(x.axes[axis]) / window.kernel);
    x_shape.insert(x_shape.end(), {result.back(), window.kernel});
    weights_shape.insert(weights_shape.end(), {1, window.kernel});
    summed.push_back(std::ssize(x_shape) - 1);
  }
  Lifted matrix = reshape(weights, weights_shape);
  if (transposed) std::swap(matrix.axes[2], matrix.axes[3]);
  const Lifted product = reshape(contract(reshape(x, x_shape), matrix, summed), result);
  Shape bias_shape(in.size() - 1, 1);
  bias_shape[0] = result[1];
  return site.has(2) ? product + reshape(site[2], bias_shape) : product;
}

}  // namespace

Operators window_operators() {
  return {{"AveragePool", pool<Reduction::mean>},
          {"Conv", convolve},
          {"ConvTranspose", convolve},
          {"MaxPool", pool<Reduction::max>}};
}

}  // namespace pointmill::lifting
