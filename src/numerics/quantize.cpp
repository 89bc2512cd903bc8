#include "pointmill/quantize.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "numerics/scales.h"

namespace pointmill {
namespace {

/// The runs of a matrix's numbers that share a scale, in order.
class Groups {
 public:
  template <typename T>
  Groups(const Array<T>& matrix, const QuantizeOptions& options) : size_(matrix.values.size()) {
    const std::vector<std::int64_t>& shape = matrix.shape;
    std::size_t size = 0;
    if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0 ||
        __builtin_mul_overflow(shape[0], shape[1], &size) || size != size_) {
      fail("a matrix is [rows, columns] with as many values, but this is [{}] with {}",
           fmt::join(shape, ", "), size_);
    }
    if (options.scaling == Scaling::block && options.block < 1) {
      fail("a block of {} numbers was asked for; choose 1 or more", options.block);
    }
    columns_ = shape[1];
    width_ = options.scaling == Scaling::block ? options.block : columns_;
  }

  std::size_t count() const {
    return size_ == 0 ? 0 : size_ / columns_ * divide_up(columns_, width_);
  }

  /// Calls `visit(group, first, end)`.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    std::size_t group = 0;
    for (std::size_t row = 0; row < size_; row += columns_) {
      for (std::size_t column = 0; column < columns_; column += width_) {
        visit(group++, row + column, row + std::min(column + width_, columns_));
      }
    }
  }

 private:
  std::size_t size_;
  std::size_t columns_;
  std::size_t width_;
};

bool scales_groups(const QuantizeOptions& options) {
  return options.scaling == Scaling::channel || options.scaling == Scaling::block;
}

float tensor_scale(std::span<const float> values, const QuantizeOptions& options) {
  if (!std::isfinite(options.range) || options.range < 0) {
    fail("the range is {}; give a finite, positive one, or 0 to measure it", options.range);
  }
  const bool two_levels =
      options.scaling == Scaling::block && options.scale_format != NumberFormat::e8m0;
  if (options.scaling != Scaling::tensor && !two_levels) {
    if (options.range == 0) return 1;
    fail("a range sets the tensor's scale, and this scaling has none; leave the range at 0");
  }
  const float top = largest(options.format) * (two_levels ? largest(options.scale_format) : 1);
  // Scales with FP32's own range need none above them.
  if (std::isinf(top)) return 1;
  return scale_for(options.range > 0 ? options.range : finite_range(values), top);
}

}  // namespace

Quantized quantize(const Array<float>& matrix, const QuantizeOptions& options) {
  const Groups groups(matrix, options);
  const std::span<const float> values = matrix.values;
  const float outer = tensor_scale(values, options);
  Quantized result{options, {matrix.shape, std::vector<std::int32_t>(values.size())}, {}, outer};
  const BlockScale block_scale(options.format, options.scale_format);
  groups.for_each([&](std::size_t /*group*/, std::size_t first, std::size_t end) {
    float scale = 1;
    if (scales_groups(options)) {
      const float range = finite_range(values.subspan(first, end - first));
      scale = options.scaling == Scaling::block ? block_scale(range / outer)
                                                : scale_for(range, largest(options.format));
      result.scales.push_back(scale);
    }
    for (std::size_t i = first; i < end; ++i) {
      result.codes.values[i] = static_cast<std::int32_t>(
          encode(options.format, values[i] / outer / scale, options.saturation));
    }
  });
  return result;
}

Array<float> dequantize(const Quantized& matrix) {
  const QuantizeOptions& options = matrix.options;
  const Groups groups(matrix.codes, options);
  const std::size_t needed = scales_groups(options) ? groups.count() : 0;
  if (matrix.scales.size() != needed) {
    fail("the matrix has {} scales, and its scaling needs {}", matrix.scales.size(), needed);
  }
  Array<float> result{matrix.codes.shape, std::vector<float>(matrix.codes.values.size())};
  groups.for_each([&](std::size_t group, std::size_t first, std::size_t end) {
    const float scale = needed > 0 ? matrix.scales[group] : 1;
    for (std::size_t i = first; i < end; ++i) {
      result.values[i] =
          decode(options.format, matrix.codes.values[i]) * scale * matrix.tensor_scale;
    }
  });
  return result;
}

Array<float> multiply(const Quantized& x, const Quantized& weights) {
  const Array<float> left = dequantize(x);
  const Array<float> right = dequantize(weights);
  const std::int64_t depth = left.shape[1];
  if (depth != right.shape[1] || depth == 0) {
    fail("x has {} columns and the weights have {}; both need the same number, and at least 1",
         depth, right.shape[1]);
  }
  Array<float> product{{left.shape[0], right.shape[0]}, {}};
  product.values.reserve(left.shape[0] * right.shape[0]);
  for (auto row = left.values.begin(); row != left.values.end(); row += depth) {
    for (auto column = right.values.begin(); column != right.values.end(); column += depth) {
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) sum += static_cast<double>(row[k]) * column[k];
      product.values.push_back(static_cast<float>(sum));
    }
  }
  return product;
}

}  // namespace pointmill
