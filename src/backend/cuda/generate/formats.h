#pragma once

// What the precision of a product means for its kernel.

#include "backend/cuda/device/arguments.h"
#include "base/arithmetic.h"
#include "program/precision.h"

namespace pointmill::cuda {

constexpr int operand_bytes(Precision precision) {
  if (is_8_bit(precision)) return 1;
  return precision == Precision::fp16 || precision == Precision::bf16 ? 2 : 4;
}

/// The bytes of one row of an operand.
constexpr int row_bytes(int channels, Precision precision) {
  return padded_depth(channels, operand_bytes(precision)) * operand_bytes(precision);
}

/// The type in device/formats.cuh or device/eight_bits.cuh.
inline const char* format_type(const Operation& product) {
  switch (product.precision) {
    case Precision::fp16: return "Fp16";
    case Precision::bf16: return "Bf16";
    case Precision::tf32: return "Tf32";
    case Precision::fp8: return "E4m3";
    case Precision::e5m2: return "E5m2";
    case Precision::int8: return product.never_negative ? "Uint8" : "Int8";
    default: return "Fp32";
  }
}

}  // namespace pointmill::cuda
