// Statistics are in the type that `stash_type` names. An operator without it has them in its own
// type, which is the worst that a runtime may do, unless ONNX asks for FP32.

#include <algorithm>

#include "base/fail.h"
#include "interpreter/matrices.h"
#include "interpreter/operators/families.h"
#include "interpreter/operators/steps.h"
#include "interpreter/parameters.h"
#include "onnx/opset.h"

namespace pointmill::interpreter {
namespace {

using onnx::DataType;

struct Moments {
  Step mean;
  Step centred;
  Step variance;
};

Moments moments_of(const Step& x, const Integers& axes) {
  const Step mean = x.over("ReduceMean", axes);
  const Step centred = x - mean;
  return {mean, centred, (centred * centred).over("ReduceMean", axes)};
}

Step deviation(const Call& call, const Step& variance) {
  return (variance + call.node.real("epsilon", 1e-5F)).then("Sqrt");
}

Step stashed(const Call& call) {
  const auto type = static_cast<DataType>(call.node.integer("stash_type", 1));
  if (!is_floating(type)) unsupported_type(type);
  return Step(call, 0).to(type);
}

/// An input with one number for each entry of axis 1 of `x`, in a shape that broadcasts to it.
Step per_channel(const Call& call, std::size_t input, const Step& x) {
  Shape shape(std::max<std::int64_t>(x.tensor.rank() - 1, 1), 1);
  if (x.tensor.rank() > 1) shape[0] = x.tensor.shape[1];
  return Step(call, input).reshaped(shape);
}

Step scaled_by_channel(const Call& call, const Step& x) {
  return x * per_channel(call, 1, x) + per_channel(call, 2, x);
}

Outputs batch_normalization(const Call& call) {
  require_rank(call[0], 1);
  const Step x(call, 0);
  const auto normalized = [&](const Step& centred, const Step& variance) {
    const Step scaled = centred * per_channel(call, 1, x) / deviation(call, variance);
    return (scaled + per_channel(call, 2, x)).to(call.type()).tensor;
  };
  if (!onnx::is_training(call.node, call.opset)) {
    return {normalized(x - per_channel(call, 3, x), per_channel(call, 4, x))};
  }
  if (call.opset < 14) throw Unsupported("training mode needs opset 14");
  Integers axes = axes_from(0, call[0].rank());
  std::erase(axes, 1);
  const Moments batch = moments_of(x.to(sum_type(call.type())), axes);
  const double momentum = call.node.real("momentum", 0.9F);
  const auto running = [&](std::size_t input, const Step& now) {
    return (Step(call, input) * momentum + now.reshaped(call[input].shape) * (1 - momentum)).tensor;
  };
  return {normalized(batch.centred, batch.variance), running(3, batch.mean),
          running(4, batch.variance)};
}

Outputs instance_normalization(const Call& call) {
  require_rank(call[0], 2);
  const Step x = Step(call, 0).to(sum_type(call.type()));
  const Moments moments = moments_of(x, axes_from(2, call[0].rank()));
  const Step y = scaled_by_channel(call, moments.centred / deviation(call, moments.variance));
  return {y.to(call.type()).tensor};
}

Outputs group_normalization(const Call& call) {
  require_rank(call[0], 2);
  const Shape& shape = call[0].shape;
  const std::int64_t groups = call.node.integer("num_groups", 0);
  if (groups < 1 || shape[1] % groups != 0) {
    throw ShapeError(fmt::format("{} channels do not make {} groups", shape[1], groups));
  }
  const bool by_group = call.opset < 21;
  const Step x = by_group ? Step(call, 0) : stashed(call);
  const Moments moments =
      moments_of(x.reshaped({shape[0], groups, shape[1] / groups * lanes_of(shape, 1).inner}), {2});
  const Step unit = (moments.centred / deviation(call, moments.variance)).to(call.type());
  return {scaled_by_channel(call, by_group ? unit : unit.reshaped(shape)).reshaped(shape).tensor};
}

Integers last_axes(const Call& call) {
  return axes_from(call.axis(-1, call[0].shape.size()), call[0].rank());
}

Outputs layer_normalization(const Call& call) {
  const Moments moments = moments_of(stashed(call), last_axes(call));
  const Step inverse = deviation(call, moments.variance).then("Reciprocal");
  Step y = (moments.centred * inverse).to(call.type()) * Step(call, 1);
  if (call.has(2)) y = y + Step(call, 2);
  require_shape(y.tensor, call[0].shape);
  return {y.tensor, moments.mean.tensor, inverse.tensor};
}

Outputs rms_normalization(const Call& call) {
  const Step x = stashed(call);
  const Step unit = x / deviation(call, (x * x).over("ReduceMean", last_axes(call)));
  const Step y = unit.to(call[1].type) * Step(call, 1);
  require_shape(y.tensor, call[0].shape);
  return {y.tensor};
}

Outputs lp_normalization(const Call& call) {
  const Step x(call, 0);
  const auto p = static_cast<double>(call.node.integer("p", 2));
  const Integers axis{call.axis(-1, call[0].shape.size())};
  const Step norm = x.then("Abs").power(p).over("ReduceSum", axis).power(1 / p);
  const Step is_zero = norm.then("Equal", {norm.number(0)});
  return {(x / (norm + is_zero.to(call.type()))).tensor};
}

Outputs mean_variance_normalization(const Call& call) {
  const Integers axes = normalized_axes(call, call[0].rank());
  const Step x = Step(call, 0).to(call.opset < 29 ? call.type() : sum_type(call.type()));
  Moments moments = moments_of(x, axes);
  if (call.opset < 29)
    moments.variance = (x * x).over("ReduceMean", axes) - moments.mean * moments.mean;
  const Step spread = moments.variance.then("Sqrt") + call.node.real("epsilon", 1e-9F);
  return {(moments.centred / spread).to(call.type()).tensor};
}

}  // namespace

Integers normalized_axes(const Call& call, std::int64_t rank) {
  Integers axes = call.node.find("axes") ? call.node.integers("axes") : Integers{0, 2, 3};
  for (std::int64_t& axis : axes) axis = resolve_index(axis, rank);
  return axes.empty() ? axes_from(0, rank) : axes;
}

Operators norm_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace pointmill::interpreter
