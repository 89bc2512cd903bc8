#pragma once

#include <cstdint>
#include <vector>

#include "pointmill/array.h"
#include "pointmill/number_format.h"

namespace pointmill {

/// Which numbers of a matrix share a scale.
enum class Scaling {
  none,
  tensor,
  channel,  ///< Each row, which in weights of [outputs, inputs] is an output channel.
  block,    ///< Every `block` numbers of a row. A row's last block may be shorter.
};

struct QuantizeOptions {
  NumberFormat format = NumberFormat::e4m3fn;
  Scaling scaling = Scaling::tensor;
  int block = 32;
  /// Of the blocks' scales. E8M0 ones follow the OCP's MX rule. Any other format has too little
  /// range alone, so the tensor has a scale as well.
  NumberFormat scale_format = NumberFormat::e8m0;
  Saturation saturation = Saturation::on;
  /// The size that the tensor's scale maps to the largest code, such as a calibrated one. 0 takes
  /// the largest finite size in the matrix.
  float range = 0;
};

constexpr QuantizeOptions mxfp8{NumberFormat::e4m3fn, Scaling::block, 32, NumberFormat::e8m0};
constexpr QuantizeOptions nvfp4{NumberFormat::e2m1, Scaling::block, 16, NumberFormat::e4m3fn};

/// A number is its decoded code, times the scale of its row or block, times `tensor_scale`.
struct Quantized {
  QuantizeOptions options;
  Array<std::int32_t> codes;  ///< [rows, columns], not packed.
  std::vector<float> scales;  ///< Of the rows, or of each row's blocks; otherwise empty.
  float tensor_scale = 1;
};

/// Takes [rows, columns]. Every scale is finite and positive: NaN and infinity have no part in it.
Quantized quantize(const Array<float>& matrix, const QuantizeOptions& options);
Array<float> dequantize(const Quantized& matrix);

/// x of [rows, depth] times the transpose of weights of [outputs, depth], in any two formats. It
/// sums in float64 on one thread: it is for judging a format, and engines have the fast kernels.
Array<float> multiply(const Quantized& x, const Quantized& weights);

}  // namespace pointmill
