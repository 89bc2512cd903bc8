#include "cast/export/translate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "cast/export/ports.h"
#include "cast/export/prepare.h"
#include "cast/export/value_types.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill::exporting {
namespace {

using onnx::integer_attribute;
using onnx::real_attribute;

constexpr int opset = 19;  // The first with FP8.
constexpr std::int64_t point_axis = 1;
constexpr std::int64_t channel_axis = 2;

/// "leaky_relu" gives "LeakyRelu". Functions and reductions are named after their operators.
std::string camel_case(std::string_view name) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool starts = i == 0 || name[i - 1] == '_';
    if (name[i] != '_') result += starts ? static_cast<char>(name[i] - 'a' + 'A') : name[i];
  }
  return result;
}

bool all_are(const Numbers& numbers, float value) {
  return std::ranges::count(numbers, value) == std::ssize(numbers);
}

class Translator {
 public:
  Translator(const Program& program, const Signature& signature, Translation& result)
      : program_(program),
        signature_(signature),
        layer_of_(result.layer_of),
        emit_(result.model.graph),
        ports_(signature, emit_),
        types_(value_types(program)),
        spreads_(program.size()),
        tensors_(program.size()) {}

  void translate() {
    for (ValueId value = 0; value < program_.size(); ++value) add(value);
    std::set<std::string> made;  // An output may be an input, or be listed twice.
    for (const Signature::Port& input : signature_.inputs) made.insert(input.name);
    for (std::size_t index = 0; index < signature_.outputs.size(); ++index) {
      const Signature::Port& port = signature_.outputs[index];
      if (!made.insert(port.name).second) continue;
      const ValueId value = program_.outputs[index].value;
      emit_.set_name(port.name);
      ports_.write(port, ports_.expand(as(value, port.type), spreads_[value], spread_of(port)));
    }
  }

 private:
  const Signature::Port& port_of(const Operation& input) const {
    return *std::ranges::find(signature_.inputs, input.name, &Signature::Port::name);
  }

  /// Inputs and constants are made when they are first read, and a value is cast once to a type.
  std::string as(ValueId value, DataType type) {
    const Operation& operation = program_[value];
    if (operation.kind == OpKind::broadcast) return as(operation.operands[0], type);
    std::map<DataType, std::string>& known = tensors_[value];
    const DataType own = operation.kind == OpKind::input ? port_of(operation).type : types_[value];
    if (operation.kind == OpKind::input && known.empty()) {
      known[own] = ports_.read(port_of(operation));
    }
    if (known.contains(type)) return known[type];
    if (operation.kind != OpKind::constant) return known[type] = emit_.cast(known.at(own), type);
    const DataType stored = is_floating(type) ? type : DataType::float32;
    const std::string tensor =
        emit_.constant("constant", stored, {1, 1, operation.channels}, operation.bias.span());
    return known[type] = stored == type ? tensor : emit_.cast(tensor, type);
  }

  void add(ValueId value) {
    const Operation& operation = program_[value];
    emit_.set_name(operation.name);
    Spread& spread = spreads_[value];
    for (const ValueId operand : operation.operands) spread = spread | spreads_[operand];
    if (operation.kind == OpKind::input) spread = spread_of(port_of(operation));
    if (operation.kind == OpKind::reduce) spread.points = false;
    if (operation.kind == OpKind::input || operation.kind == OpKind::constant ||
        operation.kind == OpKind::broadcast) {
      return;
    }
    type_ = types_[value];
    std::vector<std::string> operands;
    for (const ValueId operand : operation.operands) {
      operands.push_back(as(operand, type_));
      if (operation.kind != OpKind::select && operation.kind != OpKind::reduce) continue;
      const Spread wanted = operation.kind == OpKind::select ? spread : Spread{.points = true};
      operands.back() = ports_.expand(operands.back(), spreads_[operand], wanted);
    }
    tensors_[value][type_] = compute(operation, operands);
  }

  std::string compute(const Operation& operation, const std::vector<std::string>& x) {
    const onnx::Attribute by_channels = integer_attribute("axis", channel_axis);
    switch (operation.kind) {
      case OpKind::count:
        return emit_.node("Reshape",
                          {emit_.cast(ports_.size(Signature::Factor::Role::points), type_),
                           emit_.integers({1, 1, 1})});
      case OpKind::linear: return linear(operation, x[0]);
      case OpKind::transform: {
        const Integers shape{0, program_[operation.operands[0]].channels, operation.channels};
        return product(operation, x[0], emit_.node("Reshape", {x[1], emit_.integers(shape)}));
      }
      case OpKind::affine:
        return plus(all_are(operation.weights, 1)
                        ? x[0]
                        : emit_.node("Mul", {x[0], row("scale", operation.weights)}),
                    operation.bias);
      case OpKind::unary: return unary(operation, x[0]);
      case OpKind::binary: return binary(operation.binary, x);
      case OpKind::select:
        return pick(operation, x.size() == 1 ? x[0] : emit_.node("Concat", x, {by_channels}));
      case OpKind::channel_reduce:
      case OpKind::reduce:
        return emit_.node(
            "Reduce" + camel_case(name_of(operation.reduction)),
            {x[0], emit_.integers({operation.kind == OpKind::reduce ? point_axis : channel_axis})});
      case OpKind::softmax: return emit_.node("Softmax", x, {by_channels});
      case OpKind::log_softmax: return emit_.node("LogSoftmax", x, {by_channels});
      case OpKind::normalize:
        return emit_.node("LayerNormalization",
                          {x[0], row("scale", std::vector(operation.channels, 1.0F))},
                          {by_channels, real_attribute("epsilon", operation.alpha)});
      default: fail("operation '{}' simulates a format, and cannot be exported", operation.name);
    }
  }

  std::string row(const std::string& role, const Numbers& numbers) {
    return emit_.constant(role, type_, {std::ssize(numbers)}, numbers.span());
  }

  std::string plus(const std::string& x, const Numbers& bias) {
    return all_are(bias, 0) ? x : emit_.node("Add", {x, row("bias", bias)});
  }

  std::string product(const Operation& operation, const std::string& x, const std::string& matrix) {
    std::string result = emit_.node("MatMul", {x, matrix});
    layer_of_[emit_.name_last_node()] = operation.name;
    return result;
  }

  std::string linear(const Operation& layer, std::string x) {
    const std::int64_t outputs = layer.channels;
    const std::int64_t inputs = program_[layer.operands[0]].channels;
    std::vector<float> columns(layer.weights.size());
    for (std::int64_t i = 0; i < std::ssize(columns); ++i) {
      columns[i % inputs * outputs + i / inputs] = layer.weights[i];
    }
    const bool quantized = is_8_bit(layer.precision);
    std::string weights =
        emit_.constant("weights", quantized ? casting::code_type(layer.precision) : type_,
                       {inputs, outputs}, columns);
    if (quantized) {
      // The plan has put the scale of each input channel into the layers on either side.
      x = casting::append_qdq(emit_.appendix(), x, {layer.precision, type_, {1}});
      weights = casting::append_dequantize(emit_.appendix(), weights,
                                           {layer.precision, type_, layer.scales.copy(), 1});
    }
    return plus(product(layer, x, weights), layer.bias);
  }

  std::string unary(const Operation& operation, const std::string& x) {
    const std::string type = camel_case(name_of(operation.unary));
    switch (operation.unary) {
      case Unary::identity: return x;
      case Unary::clip:
        return emit_.node(
            type, {x, emit_.scalar(type_, operation.alpha), emit_.scalar(type_, operation.beta)});
      case Unary::gelu: {
        const std::string half = emit_.scalar(type_, 0.5F);
        const std::string step =
            emit_.node("Erf", {emit_.node("Mul", {x, emit_.scalar(type_, std::sqrt(0.5F))})});
        return emit_.node("Mul", {x, emit_.node("Add", {emit_.node("Mul", {step, half}), half})});
      }
      case Unary::leaky_relu:
      case Unary::elu: return emit_.node(type, {x}, {real_attribute("alpha", operation.alpha)});
      default: return emit_.node(type, {x});
    }
  }

  std::string binary(Binary function, const std::vector<std::string>& x) {
    if (function == Binary::keep) {
      const std::string zero = emit_.scalar(type_, 0);
      return emit_.node("Where", {emit_.node("Equal", {x[1], zero}), zero, x[0]});
    }
    const std::string type = camel_case(name_of(function));
    const bool compares = function == Binary::greater || function == Binary::equal;
    // Add, Sub, Mul, Div, Max, Min and Pow.
    return compares ? emit_.cast(emit_.node(type, x), type_) : emit_.node(type.substr(0, 3), x);
  }

  std::string pick(const Operation& select, const std::string& x) {
    const Integers picks(select.picks.begin(), select.picks.end());
    Integers run(picks.size());
    std::iota(run.begin(), run.end(), picks[0]);
    if (picks != run) {
      return emit_.node("Gather", {x, emit_.integers(picks)},
                        {integer_attribute("axis", channel_axis)});
    }
    int width = 0;
    for (const ValueId part : select.operands) width += program_[part].channels;
    if (width == select.channels) return x;
    return emit_.node("Slice", {x, emit_.integers({picks[0]}), emit_.integers({picks.back() + 1}),
                                emit_.integers({channel_axis})});
  }

  const Program& program_;
  const Signature& signature_;
  std::map<std::string, std::string>& layer_of_;
  Emitter emit_;
  Ports ports_;
  std::vector<DataType> types_;
  std::vector<Spread> spreads_;
  std::vector<std::map<DataType, std::string>> tensors_;
  DataType type_ = DataType::float32;  ///< Of the operation at hand.
};

}  // namespace

Translation translate(const Program& planned, const Signature& signature) {
  Translation result{{.opset = opset, .graph = {.name = "pointmill"}, .producer = "pointmill"}};
  declare_ports(signature, result.model.graph);
  const Program program = prepared(planned);
  Translator(program, signature, result).translate();
  return result;
}

}  // namespace pointmill::exporting
