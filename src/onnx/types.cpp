#include "onnx/types.h"

#include <algorithm>
#include <map>

namespace pointmill::onnx {
namespace {

// A letter for each input or output, and the last stands for any more. T has the main type, t has
// it if it is a float, and '.' is something else. Of outputs: b is boolean, f float32, i int64,
// n int32, u uint8, and '?' is given by attributes.
struct Signature {
  std::string_view inputs;
  std::string_view outputs;
  int float16_opset;
  int bfloat16_opset;
  std::string_view operators;
};

// clang-format off
constexpr Signature signatures[] = {
    {"T", "T", 1, 13,
     "Abs Add Ceil Clip Concat DepthToSpace Div Erf Exp Flatten Floor Gemm Hardmax Identity LRN Log "
     "LogSoftmax MatMul Max Mean Min Mod Mul Neg Reciprocal Relu Sigmoid "
     "Sign Softmax SpaceToDepth Sqrt Sub Sum Tanh Transpose"},
    {"T", "T", 1, 14, "BatchNormalization"},
    {"T", "T", 1, 16, "LeakyRelu PRelu"},
    {"T", "T", 1, 18, "GroupNormalization"},
    {"T", "T", 1, 20, "Gelu"},
    {"T", "T", 1, 22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det Elu "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish "
     "InstanceNormalization LpNormalization LpPool MaxRoiPool Mish Round Selu Sin Sinh Softplus "
     "Softsign Tan ThresholdedRelu"},
    {"T", "T", 1, 23, "RMSNormalization Swish CausalConvWithState Expm1 GeGLU Log1p SwiGLU"},
    {"T", "T", 1, 28, "Einsum"},
    {"T", "T", 1, 0, "Shrink"},
    {"T", "T", 27, 27, "Range"},
    {"T", "T", 28, 28, "Celu"},
    // ONNX defines it by a function with float32 constants.
    {"T", "T", 0, 0, "MeanVarianceNormalization"},
    {"T", "T", 0, 0, "BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor"},
    {"T.", "T", 1, 13,
     "Expand Gather GatherElements GatherND ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape Resize Slice "
     "Split Squeeze Tile Unsqueeze"},
    {"T.", "T", 14, 14, "CenterCropPad Col2Im CumProd CumSum DFT LogCumSumExp Trilu"},
    {"T.", "T", 1, 20, "AffineGrid"},
    {"T.", "T", 1, 22, "MaxUnpool"},
    {"T.", "T", 1, 28, "Compress ReverseSequence"},
    {"T.", "T", 1, 0, "Upsample"},
    {"T.", "Tb", 1, 13, "Dropout"},
    {"T.", "Ti", 1, 22, "MaxPool"},
    {"T.", "Ti", 1, 24, "TopK"},
    {"T.", "Ti", 1, 28, "Unique"},
    {"Tt", "T", 1, 15, "Pow"},
    {"T", "T?", 1, 17, "LayerNormalization"},
    {"TT.", "T", 1, 22, "RoiAlign TensorScatter"},
    {"TTT.", "T", 1, 23, "RotaryEmbedding"},
    {"TTTtTT.", "T", 1, 23, "Attention"},
    {"TTTT.T", "T", 1, 22, "GRU LSTM RNN"},
    {"T.T.", "T", 1, 13, "Pad STFT ScatterElements ScatterND SoftmaxCrossEntropyLoss"},
    {"T.T.", "T", 1, 22, "NegativeLogLikelihoodLoss"},
    {"T.T.", "T", 1, 0, "Scatter"},
    {".T", "T", 1, 15, "CastLike"},
    {".T", "T", 1, 16, "Where"},
    {"..T", "T", 1, 0, "OneHot"},
    {"T", "b", 1, 13, "Greater IsNaN Less"},
    {"T", "b", 11, 13, "Equal"},
    {"T", "b", 1, 16, "GreaterOrEqual LessOrEqual"},
    {"T", "b", 20, 20, "IsInf"},
    {"T", "i", 1, 13, "ArgMax ArgMin NonZero"},
    {".", "T", 1, 13, "Cast Constant"},
    {".", "T", 1, 20, "ConstantOfShape"},
    {"TT.", "?", 19, 19, "QuantizeLinear"},
    {".T.", "T", 19, 19, "DequantizeLinear"},
    {".", "b", 0, 0, "And Not OptionalHasElement Or RegexFullMatch Xor"},
    {".", "i", 0, 0, "NonMaxSuppression SequenceLength Shape Size"},
    {".", "n", 0, 0, "ConvInteger MatMulInteger"},
    {".", "ufu", 0, 0, "DynamicQuantizeLinear"},
    {".", "?", 0, 0,
     "Bernoulli BitCast BlackmanWindow EyeLike HammingWindow HannWindow MelWeightMatrix Multinomial "
     "QLinearConv QLinearMatMul RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
};
// clang-format on

const Signature* signature_of(const Node& node) {
  static const auto by_name = [] {
    std::map<std::string_view, const Signature*> all;
    for (const Signature& signature : signatures) {
      for (std::string_view rest = signature.operators; !rest.empty();) {
        const std::string_view name = rest.substr(0, rest.find(' '));
        all[name] = &signature;
        rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      }
    }
    return all;
  }();
  const auto found = by_name.find(node.type);
  return node.domain.empty() && found != by_name.end() ? found->second : nullptr;
}

char letter(std::string_view letters, std::size_t at) {
  return letters[std::min(at, letters.size() - 1)];
}

DataType constant_type(const Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.tensor) return attribute.tensor->type;
    if (attribute.name.starts_with("value_int")) return DataType::int64;
    if (attribute.name.starts_with("value_float")) return DataType::float32;
    if (attribute.name.starts_with("value_string")) return DataType::string;
  }
  return node.is("Constant") ? DataType::undefined : DataType::float32;
}

DataType type_by_attributes(const Node& node, std::span<const DataType> inputs) {
  const auto input = [&](std::size_t at, DataType otherwise = DataType::undefined) {
    return at < inputs.size() && !node.inputs[at].empty() ? inputs[at] : otherwise;
  };
  if (node.type.starts_with("Constant")) return constant_type(node);
  for (const char* name : {"to", "dtype", "output_dtype", "output_datatype", "stash_type"}) {
    if (const std::int64_t type = node.integer(name, 0)) return static_cast<DataType>(type);
  }
  if (node.is("QuantizeLinear")) return input(2, DataType::uint8);
  if (node.is("DequantizeLinear")) return input(1);
  if (node.type.starts_with("QLinear")) return input(7);
  if (node.is("Multinomial")) return DataType::int32;
  return node.type.ends_with("Like") || node.is("Bernoulli") ? input(0) : DataType::float32;
}

}  // namespace

MainOperands main_operands(const Node& node, std::span<const DataType> inputs) {
  MainOperands main;
  const Signature* signature = signature_of(node);
  if (signature == nullptr) return main;
  for (std::size_t at = 0; at < std::min(node.inputs.size(), inputs.size()); ++at) {
    const char role = letter(signature->inputs, at);
    if (node.inputs[at].empty()) continue;
    if (role == 'T' || (role == 't' && is_floating(inputs[at]))) main.inputs.push_back(at);
  }
  for (std::size_t at = 0; at < node.outputs.size(); ++at) {
    if (!node.outputs[at].empty() && letter(signature->outputs, at) == 'T') {
      main.outputs.push_back(at);
    }
  }
  return main;
}

int first_opset_with(const Node& node, DataType type) {
  const Signature* signature = signature_of(node);
  if (signature == nullptr) return 0;
  return type == DataType::float16 ? signature->float16_opset : signature->bfloat16_opset;
}

std::vector<DataType> output_types(const Node& node, int opset, std::span<const DataType> inputs) {
  std::vector<DataType> types(node.outputs.size(), DataType::undefined);
  const Signature* signature = signature_of(node);
  if (signature == nullptr) return types;
  DataType main = DataType::undefined;
  if (signature->inputs == "." || node.is("DequantizeLinear")) {
    main = type_by_attributes(node, inputs);
  }
  if (node.is("RMSNormalization") && inputs.size() > 1) main = inputs[1];
  for (const std::size_t at : main_operands(node, inputs).inputs) {
    if (main == DataType::undefined && letter(signature->inputs, at) == 'T') main = inputs[at];
  }
  for (std::size_t at = 0; at < types.size(); ++at) {
    switch (letter(signature->outputs, at)) {
      case 'T': types[at] = main; break;
      case 'b': types[at] = node.is("Dropout") && opset < 10 ? main : DataType::boolean; break;
      case 'f': types[at] = DataType::float32; break;
      case 'i': types[at] = DataType::int64; break;
      case 'n': types[at] = DataType::int32; break;
      case 'u': types[at] = DataType::uint8; break;
      default: types[at] = type_by_attributes(node, inputs);
    }
  }
  return types;
}

}  // namespace pointmill::onnx
