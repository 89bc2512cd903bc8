#pragma once

// The formats of a product's operands.

#include "tile.cuh"

namespace pointmill::cuda {

struct Fp32 {
  static constexpr int bytes = 4;
};

#define POINTMILL_16_BIT_FORMAT(Name, type, is_bf16)                                             \
  struct Name {                                                                                  \
    static constexpr int bytes = 2;                                                              \
    static constexpr bool bf16 = is_bf16;                                                        \
    template <bool Relu = false>                                                                 \
    static POINTMILL_DEVICE unsigned pack(float low, float high) {                               \
      unsigned pair;                                                                             \
      if constexpr (Relu) {                                                                      \
        asm("cvt.rn.relu." type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));        \
      } else {                                                                                   \
        asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));             \
      }                                                                                          \
      return pair;                                                                               \
    }                                                                                            \
    /* `probe` starts at 0, and stays 0 while every pair is finite. */                           \
    static POINTMILL_DEVICE void probe_finite(unsigned& probe, unsigned pair) {                  \
      asm("fma.rn." type "x2 %0, %1, %2, %0;" : "+r"(probe) : "r"(pair), "r"(0));                \
    }                                                                                            \
    /* 16 by 8 sums, from 16 by 16 and 16 by 8 operands. */                                      \
    static POINTMILL_DEVICE void mma(float* sums, const unsigned* a, unsigned b0, unsigned b1) { \
      asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                 \
          ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                           \
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));                       \
    }                                                                                            \
  }
POINTMILL_16_BIT_FORMAT(Fp16, "f16", false);
POINTMILL_16_BIT_FORMAT(Bf16, "bf16", true);

/// A product's left operand. Packing neighbours turns the accumulator layout into the A layout.
template <typename Format, int Channels>
struct Operand {
  static constexpr int size = padded(Channels) * Format::bytes / 8;
  unsigned v[size];
};

template <typename Format, bool Relu, int Channels>
POINTMILL_DEVICE Operand<Format, Channels> to_operand(const Tile<Channels>& x) {
  Operand<Format, Channels> operand;
#pragma unroll
  for (int i = 0; i < operand.size; ++i) {
    if constexpr (Format::bytes == 4) {
      operand.v[i] = __float_as_uint(Relu ? larger(x.v[i], 0) : x.v[i]);
    } else {
      operand.v[i] = Format::template pack<Relu>(x.v[2 * i], x.v[2 * i + 1]);
    }
  }
  return operand;
}

/// Block `index` of weights that were packed as operands, 16 rows each.
template <typename Format, int Channels>
POINTMILL_DEVICE Operand<Format, Channels> fetch_operand(const char* weights, int index) {
  Operand<Format, Channels> operand;
  const uint4* words = reinterpret_cast<const uint4*>(weights) +
                       static_cast<long long>(index) * (operand.size / 4 * warp_threads) + lane();
#pragma unroll
  for (int i = 0; i < operand.size; i += 4) {
    // Volatile keeps the fetch where it is written: early, ahead of a wait.
    asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(operand.v[i]), "=r"(operand.v[i + 1]), "=r"(operand.v[i + 2]),
                   "=r"(operand.v[i + 3])
                 : "l"(words + i / 4 * warp_threads));
  }
  return operand;
}

}  // namespace pointmill::cuda
