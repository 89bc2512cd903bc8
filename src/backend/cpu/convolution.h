#pragma once

#include <vector>

#include "backend/cpu/products.h"

namespace pointmill::cpu {

/// A linear over a window that is never formed. Most taps name no row, so each tap's weights meet
/// only the rows of a tile that have it.
class Convolution {
 public:
  Convolution() = default;
  Convolution(const Program& program, const Operation& linear, const InstructionSet& set);

  bool empty() const { return taps_.empty(); }
  /// In floats.
  std::int64_t scratch_size(int rows) const;

  /// `product.x` is all rows of the input, and `indices` are those of the tile. It does not pool.
  /// False if some input is past the layer's limit.
  bool multiply(const Product& product, Matrix indices, float* scratch, ThreadPool* pool) const;

 private:
  const RowKernels* kernels_ = nullptr;
  std::vector<PackedWeights> taps_;
  Buffer<float> no_bias_;
  int inputs_ = 0;
  int outputs_ = 0;
};

}  // namespace pointmill::cpu
