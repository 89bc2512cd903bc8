#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"
#include "interpreter/parameters.h"
#include "onnx/opset.h"

namespace pointmill::lifting {
namespace {

/// Whether `axes` are a row of the Program's value: all of the channels, and nothing else.
bool is_whole_row(const Lifted& x, const Integers& axes) {
  Axes chosen;
  for (const std::int64_t axis : axes) chosen.push_back(x.axes[axis]);
  return !x.pending && flatten(chosen) == x.channels();
}

Lifted standardize(const Lifted& x, const Integers& axes, float epsilon) {
  if (is_whole_row(x, axes)) return x.with(x.builder().normalize(dense(x), epsilon), x.axes);
  const Lifted centred = x - reduce(Reduction::mean, x, axes);
  return centred / unary(Unary::sqrt, reduce(Reduction::mean, centred * centred, axes) + epsilon);
}

float epsilon_of(const Site& site) { return site.node.real("epsilon", 1e-5F); }

/// A vector input, lined up with axis 1 of `x`.
Lifted per_channel(const Site& site, std::size_t input, const Lifted& x) {
  if (x.rank() < 2) return site[input];
  Shape shape(x.rank() - 1, 1);
  shape[0] = size_of(x.axes[1]);
  return reshape(site[input], shape);
}

Lifted scale_and_shift(const Site& site, const Lifted& x) {
  return x * per_channel(site, 1, x) + per_channel(site, 2, x);
}

Lifted batch_norm(const Site& site) {
  const Lifted x = site[0];
  if (onnx::is_training(site.node, site.call.opset)) {
    Integers axes = count_from(2, x.rank());
    if (x.rank() > 0) axes.push_back(0);
    return scale_and_shift(site, standardize(x, axes, epsilon_of(site)));
  }
  const Lifted deviation = unary(Unary::sqrt, per_channel(site, 4, x) + epsilon_of(site));
  return (x - per_channel(site, 3, x)) * (per_channel(site, 1, x) / deviation) +
         per_channel(site, 2, x);
}

Lifted instance_norm(const Site& site) {
  const Lifted x = site[0];
  return scale_and_shift(site, standardize(x, count_from(2, x.rank()), epsilon_of(site)));
}

Lifted group_norm(const Site& site) {
  const Lifted x = site[0];
  const Shape shape = x.shape();
  const std::int64_t groups = site.node.integer("num_groups", 0);
  if (x.rank() < 2 || groups < 1 || shape[0] == 0 || shape[1] % groups != 0) {
    fail("{} groups do not divide its channels", groups);
  }
  const Lifted grouped =
      reshape(x, {shape[0], groups, interpreter::element_count(shape) / shape[0] / groups});
  const Lifted standard = standardize(grouped, {2}, epsilon_of(site));
  // Before opset 21, scale and bias have an entry for each group.
  if (site.value(1).shape() == Shape{groups})
    return reshape(scale_and_shift(site, standard), shape);
  return scale_and_shift(site, reshape(standard, shape));
}

Integers trailing_axes(const Site& site, const Lifted& x, std::int64_t otherwise) {
  return count_from(site.call.axis(otherwise, x.axes.size()), x.rank());
}

Lifted layer_norm(const Site& site) {
  const Lifted x = site[0];
  const Lifted scaled = standardize(x, trailing_axes(site, x, -1), epsilon_of(site)) * site[1];
  return site.has(2) ? scaled + site[2] : scaled;
}

Lifted rms_norm(const Site& site) {
  const Lifted x = site[0];
  const Lifted power = reduce(Reduction::mean, x * x, trailing_axes(site, x, -1));
  return x / unary(Unary::sqrt, power + epsilon_of(site)) * site[1];
}

Lifted lp_norm(const Site& site) {
  const Lifted x = site[0];
  const Integers axes{site.call.axis(-1, x.axes.size())};
  const std::int64_t order = site.node.integer("p", 2);
  if (order != 1 && order != 2) fail("p is {}, and has to be 1 or 2", order);
  const Lifted norm = order == 1 ? reduce(Reduction::sum, unary(Unary::abs, x), axes)
                                 : unary(Unary::sqrt, reduce(Reduction::sum, x * x, axes));
  return binary(Binary::keep, x / norm, norm);
}

Lifted mean_variance_norm(const Site& site) {
  const Lifted x = site[0];
  const Integers axes = interpreter::normalized_axes(site.call, x.rank());
  const Lifted centred = x - reduce(Reduction::mean, x, axes);
  const Lifted deviation = unary(Unary::sqrt, reduce(Reduction::mean, centred * centred, axes));
  return centred / (deviation + site.node.real("epsilon", 1e-9F));
}

template <bool Logarithm>
Lifted softmax(const Site& site) {
  const Lifted x = site[0];
  // Before opset 13, it flattens the axis together with all that follow.
  const Integers axes = site.call.opset < 13 ? trailing_axes(site, x, 1)
                                             : Integers{site.call.axis(-1, x.axes.size())};
  if (is_whole_row(x, axes)) {
    Builder& builder = x.builder();
    return x.with(Logarithm ? builder.log_softmax(dense(x)) : builder.softmax(dense(x)), x.axes);
  }
  const Lifted shifted = x - reduce(Reduction::max, x, axes);
  const Lifted powers = unary(Unary::exp, shifted);
  const Lifted total = reduce(Reduction::sum, powers, axes);
  return Logarithm ? shifted - unary(Unary::log, total) : powers / total;
}

}  // namespace

Operators norm_operators() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", group_norm},
      {"InstanceNormalization", instance_norm},
      {"LayerNormalization", layer_norm},
      {"LogSoftmax", softmax<true>},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", rms_norm},
      {"Softmax", softmax<false>},
  };
}

}  // namespace pointmill::lifting
