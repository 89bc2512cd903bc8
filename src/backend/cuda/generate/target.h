#pragma once

#include "pointmill/options.h"

namespace pointmill::cuda {

/// What kernels are generated for.
struct Architecture {
  int capability = 90;        ///< 86 for sm_86.
  int shared_bytes = 232448;  ///< The most that a block may have.
  /// Whether to use wgmma and bulk copies, which need sm_90a, and not mma.sync and cp.async.
  bool hopper = true;
};

constexpr int operand_bytes(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::bf16 ? 2 : 4;
}

struct Target {
  Architecture architecture;
  Precision precision = Precision::fp16;

  int operand_bytes() const { return cuda::operand_bytes(precision); }

  /// The type in device/formats.cuh.
  const char* format() const {
    switch (precision) {
      case Precision::fp16: return "Fp16";
      case Precision::bf16: return "Bf16";
      case Precision::tf32: return "Tf32";
      default: return "Fp32";
    }
  }
};

}  // namespace pointmill::cuda
