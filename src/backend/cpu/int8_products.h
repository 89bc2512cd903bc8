#pragma once

#include "backend/cpu/buffer.h"
#include "backend/cpu/instruction_set.h"
#include "base/thread_pool.h"
#include "program/program.h"

namespace pointmill::cpu {

/// An INT8 linear layer, repacked for the instruction set.
class Int8Weights {
 public:
  Int8Weights() = default;
  Int8Weights(const Program& program, const Operation& linear, const InstructionSet& set);

  /// How many floats `multiply` needs for its own forms of x.
  std::int64_t scratch_size(int rows) const;

  /// Like `PackedWeights::multiply`. False if a row of x may be past the layer's limit.
  bool multiply(const Product& product, float* scratch, ThreadPool* pool) const;

 private:
  const Int8Kernels* kernels_ = nullptr;
  Rounding rounding_;
  int quads_ = 0;
  Buffer<std::int8_t> panels_;
  Buffer<std::int32_t> offsets_;
  Buffer<float> scales_;
};

}  // namespace pointmill::cpu
