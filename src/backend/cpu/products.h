#pragma once

#include "backend/cpu/buffer.h"
#include "backend/cpu/instruction_set.h"
#include "base/thread_pool.h"
#include "program/program.h"

namespace pointmill::cpu {

/// A linear layer's weights, repacked as [panel][depth][column] in the format of its products.
class PackedWeights {
 public:
  PackedWeights() = default;
  PackedWeights(const Program& program, const Operation& linear, const InstructionSet& set);

  /// How many floats `multiply` needs for its own forms of x.
  std::int64_t scratch_size(int rows) const;

  /// Fills in the weights and columns of `product`, and runs it. With a `pool`, its threads share
  /// the columns, which changes no byte.
  void multiply(Product product, float* scratch, ThreadPool* pool) const;

 private:
  std::int64_t pair_stride() const;
  std::int64_t list_capacity(int rows) const;
  SparseRows drop_zeros(const Product& product, float* scratch) const;

  const InstructionSet* set_ = nullptr;
  bool bf16_ = false;
  int depth_ = 0;  ///< In BF16 it counts pairs.
  int panel_width_ = 0;
  bool skips_zeros_ = false;
  Buffer<float> panels_;
};

/// The same for weights that are data: [inputs, outputs], not repacked, and always FP32.
void multiply_by_matrix(Product product, const float* matrix, const InstructionSet& set);

}  // namespace pointmill::cpu
