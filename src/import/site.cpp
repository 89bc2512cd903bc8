#include "import/site.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "import/algebra.h"
#include "interpreter/parameters.h"
#include "onnx/types.h"

namespace pointmill::lifting {
namespace {

using interpreter::Tensor;
using onnx::DataType;

/// 16-bit floats keep float32's precision, as the lifted program does. 32-bit integers may hold
/// sizes, which stand for any number of points and so must not wrap.
DataType widened(DataType type) {
  if (type == DataType::float16 || type == DataType::bfloat16) return DataType::float32;
  return type == DataType::int32 || type == DataType::uint32 ? DataType::int64 : type;
}

/// The program computes in floats, so what an integer type would lose is dropped here.
Lifted in_result_type(const Site& site, Lifted result) {
  static const std::set<std::string_view> make_fractions{
      "Div",        "Erf",   "Gemm", "Pow", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp",
      "ReduceMean", "Shrink"};
  static const std::set<std::string_view> overflow{"Abs", "Add", "Div",    "Einsum",
                                                   "Mul", "Neg", "Shrink", "Sub"};
  const DataType type = site.result_type();
  if (is_floating(type) || type == DataType::undefined) return result;
  if (make_fractions.contains(site.node.type)) result = truncate(result);
  return overflow.contains(site.node.type) ? wrapped(result, type) : result;
}

Lifted lift_node(const Site& site) {
  static const Operators operators = [] {
    Operators all;
    for (const auto family :
         {activation_operators, arithmetic_operators, indexing_operators, norm_operators,
          product_operators, quantizing_operators, reducing_operators, reshaping_operators,
          scattering_operators, window_operators}) {
      all.merge(family());
    }
    return all;
  }();
  const onnx::Node& node = site.node;
  const auto found = operators.find(node.type);
  if (!node.domain.empty()) {
    fail("unsupported operator: it is from the domain '{}'; export standard ONNX", node.domain);
  }
  if (found == operators.end()) fail("unsupported operator; docs/models.md lists those that lift");
  if (site.call.output > 0 && node.type != "Split") {
    fail(
        "only its first output is supported, and '{}' is needed; an index of a point depends on "
        "point order",
        node.outputs[site.call.output]);
  }
  return in_result_type(site, found->second(site));
}

double source_of_size(Lifting& lifting, const Axis& axis) {
  const std::int64_t size = size_of(axis);
  const std::int64_t points = lifting.points.size;
  const std::int64_t copies = size_of(only(Role::copy, axis));
  const std::int64_t own_points = size_of(only(Role::point, axis));
  if (has(Role::cloud, axis) || (lifting.clouds.dynamic && lifting.clouds.divides(copies))) {
    return Value::only_a_size;
  }
  if (own_points == points || (lifting.points.dynamic && lifting.points.divides(copies))) {
    const std::int64_t times = size / points;
    const Lifted count = point_count(lifting);
    return times == 1 ? count.value : (count * static_cast<double>(times)).value;
  }
  return own_points > 1 && lifting.points.dynamic ? Value::only_a_size : Value::plain;
}

/// Shape and Size.
Value measure(const Site& site) {
  const Value& input = site.value(0);
  Axes axes;
  for (const std::int64_t size : input.shape()) axes.push_back(simple_axis(Role::channel, size));
  if (input.lifted) axes = input.lifted->axes;
  Shape shape;
  if (site.node.type == "Size") {
    axes = {flatten(axes)};
  } else {
    const interpreter::AxisRange kept = interpreter::measured_axes(site.call, std::ssize(axes));
    axes = Axes(axes.begin() + kept.start, axes.begin() + kept.start + kept.count);
    shape = {kept.count};
  }
  Integers sizes;
  std::vector<double> sources;
  for (const Axis& axis : axes) {
    sizes.push_back(size_of(axis));
    sources.push_back(source_of_size(site.lifting, axis));
  }
  return constant_value(DataType::int64, {DataType::int64, shape, sizes},
                        Tensor(DataType::float64, shape, sources));
}

/// The sources of what an operator that only moves elements makes of sizes: they move alike.
Tensor move_sources(const Site& site, interpreter::Operator run) {
  interpreter::Call call = site.call;
  std::vector<Tensor> sources(site.node.type == "Concat" ? site.inputs.size() : 1);
  for (std::size_t input = 0; input < sources.size(); ++input) {
    const Value& value = site.value(input);
    sources[input] = value.sources
                         ? *value.sources
                         : interpreter::filled(DataType::float64, value.shape(), Value::plain);
    call.inputs[input] = &sources[input];
  }
  return run(call).at(call.output);
}

/// Arithmetic on sizes is also lifted, in case its result scales the data, as in sum / (N - 1).
Tensor trace_sources(const Site& site, interpreter::Operator run, const Shape& shape) {
  static const std::set<std::string_view> moving{"Concat",   "Expand",  "Flatten",   "Gather",
                                                 "Identity", "Reshape", "Slice",     "Split",
                                                 "Squeeze",  "Tile",    "Transpose", "Unsqueeze"};
  try {
    if (moving.contains(site.node.type)) return move_sources(site, run);
    if (site.node.type.starts_with("Cast") && !is_floating(site.value(0).type) &&
        site.result_type() != onnx::DataType::boolean) {
      return *site.value(0).sources;
    }
    const Lifted lifted = lift_node(site);
    const std::vector<int> picks = channel_offsets(lifted, flatten(lifted.axes));
    std::vector<double> sources(picks.size());
    for (std::size_t at = 0; at < picks.size(); ++at) {
      sources[at] = pick_channels(lifted, {picks[at]}, cloud_rows);
    }
    return {DataType::float64, shape, std::move(sources)};
  } catch (const Error&) {
    // It still serves as a size. Only a use as data is refused.
    return interpreter::filled(DataType::float64, shape, Value::only_a_size);
  }
}

/// Whether sizes decide the result's shape, which may then have an axis of points or clouds.
bool is_shaped_by_sizes(const Site& site) {
  const std::string& type = site.node.type;
  if (type == "Expand" || type == "Tile") return site.value(1).sources != nullptr;
  static const std::set<std::string_view> always{
      "Compress", "ConstantOfShape", "NonMaxSuppression", "NonZero", "OneHot", "Range", "Resize",
      "TopK",     "Unique"};
  return always.contains(type);
}

std::string numbered_by(const Site& site) {
  if (site.node.type == "Range") return site.lifting.node;
  for (std::size_t input = 0; input < site.inputs.size(); ++input) {
    if (!site.has(input) || (site.node.type == "ScatterND" && input == 1)) continue;
    if (!site.value(input).numbered_by.empty()) return site.value(input).numbered_by;
  }
  return {};
}

}  // namespace

Value constant_value(DataType type, Tensor constant, std::optional<Tensor> sources) {
  Value value{type};
  constant.type = widened(constant.type);
  value.constant = std::make_shared<Tensor>(std::move(constant));
  if (sources && std::ranges::count(sources->values<double>(), Value::plain) < sources->size()) {
    value.sources = std::make_shared<Tensor>(std::move(*sources));
  }
  return value;
}

Lifted Value::lift(Lifting& lifting) const {
  if (lifted) return *lifted;
  if (!sources) return lift_constant(lifting, *constant);
  Builder& builder = lifting.builder;
  std::vector<ValueId> parts;
  for (std::int64_t at = 0; at < sources->size(); ++at) {
    const double source = sources->at(at);
    if (source == only_a_size) {
      fail(
          "it computes with the number of clouds in the batch, which mixes clouds, or with a "
          "size that is not known at run time");
    }
    const auto number = static_cast<float>(constant->at(at));
    parts.push_back(source == plain ? builder.constant(cloud_rows, std::vector{number})
                                    : static_cast<ValueId>(source));
  }
  Axes axes;
  for (const std::int64_t size : shape()) axes.push_back(simple_axis(Role::channel, size));
  return {&lifting, renumber_channels(axes), parts.size() == 1 ? parts[0] : builder.concat(parts)};
}

const Value& Site::value(std::size_t input) const {
  if (!has(input)) fail("it lacks input {}", input);
  return *inputs[input];
}

std::vector<DataType> Site::result_types() const {
  std::vector<onnx::DataType> types;
  types.reserve(inputs.size());
  for (const Value* input : inputs) types.push_back(input ? input->type : onnx::DataType{});
  return onnx::output_types(node, call.opset, types);
}

Value evaluate(const Site& site) {
  const onnx::Node& node = site.node;
  if (node.domain.empty() && (node.type == "Shape" || node.type == "Size")) return measure(site);

  interpreter::Call call = site.sized_call;
  std::vector<const Value*> read = site.inputs;
  call.types = site.result_types();
  std::ranges::transform(call.types, call.types.begin(), widened);
  const Tensor type_only(site.result_type(), {});
  if (node.type == "CastLike" && read.size() == 2) {
    call.inputs[1] = &type_only;
    read.pop_back();
  }
  // The division is in the scale's own type, and that decides some codes.
  Tensor divisor;
  if (node.type == "QuantizeLinear" && site.has(1) && call.inputs[1] != nullptr) {
    divisor = call[1].to(site.value(1).type);
    call.inputs[1] = &divisor;
  }
  std::erase(read, nullptr);
  const bool lifted = std::ranges::any_of(read, [](auto* in) { return in->lifted.has_value(); });
  const bool sized = std::ranges::any_of(read, [](auto* in) { return in->sources != nullptr; });
  const interpreter::Operator run = interpreter::find_operator(node);
  if (lifted || run == nullptr || (sized && is_shaped_by_sizes(site))) {
    return {site.result_type(), lift_node(site), {}, {}, numbered_by(site)};
  }
  const interpreter::Outputs results = run(call);
  if (call.output >= results.size()) fail("its output {} is not supported", call.output);
  const Tensor& result = results[call.output];
  const DataType type = site.result_type();
  if (!sized) return constant_value(type, is_floating(type) ? result : result.to(type));
  return constant_value(type, result, trace_sources(site, run, result.shape));
}

}  // namespace pointmill::lifting
