#pragma once

// The formats of a product's operands. `Swapped` is a format with the weights on the left.

#include "eight_bits.cuh"

namespace pointmill::cuda {

struct Fp32 {
  using Sum = float;
  using Swapped = Fp32;
  static constexpr int bytes = 4;
  static constexpr bool on_tensor_cores = false;
  static POINTMILL_DEVICE unsigned round(float value) { return __float_as_uint(value); }
  static POINTMILL_DEVICE int place(int k, int n, int width) { return fp32_place(k, n, width); }
};

struct Tf32 {
  using Sum = float;
  static constexpr int bytes = 4;
  static constexpr bool on_tensor_cores = true;
  static POINTMILL_DEVICE unsigned round(float value) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return value == value ? bits : 0x7fffffff;
  }
  static POINTMILL_DEVICE int place(int k, int n, int width) { return tf32_place(k, n, width); }
  /// The instruction's depths q and q + 4 stand for a lane's neighbouring channels.
  static POINTMILL_DEVICE void mma(float* sums, const unsigned* a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[2]), "r"(a[1]), "r"(a[3]), "r"(b0), "r"(b1));
  }
};

#define POINTMILL_16_BIT_FORMAT(Name, type, widen)                                               \
  struct Name {                                                                                  \
    static constexpr int bytes = 2;                                                              \
    using Sum = float;                                                                           \
    using Swapped = Name;                                                                        \
    static constexpr bool on_tensor_cores = true;                                                \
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
    static POINTMILL_DEVICE float first_of(unsigned pair) {                                      \
      float first;                                                                               \
      asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1;" widen "; }"                          \
          : "=f"(first)                                                                          \
          : "r"(pair));                                                                          \
      return first;                                                                              \
    }                                                                                            \
    static POINTMILL_DEVICE unsigned multiply_add(unsigned x, unsigned y, unsigned sum) {        \
      asm("fma.rn." type "x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(y));                     \
      return sum;                                                                                \
    }                                                                                            \
    /* `probe` starts at 0, and stays 0 while every pair is finite. */                           \
    static POINTMILL_DEVICE void probe_finite(unsigned& probe, unsigned pair) {                  \
      probe = multiply_add(pair, 0, probe);                                                      \
    }                                                                                            \
    /* 16 by 8 sums, from 16 by 16 and 16 by 8 operands. */                                      \
    static POINTMILL_DEVICE void mma(float* sums, const unsigned* a, unsigned b0, unsigned b1) { \
      asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                 \
          ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                           \
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));                       \
    }                                                                                            \
  }
POINTMILL_16_BIT_FORMAT(Fp16, "f16", "cvt.f32.f16 %0, low");
POINTMILL_16_BIT_FORMAT(Bf16, "bf16", "shl.b32 %0, %1, 16");

/// A product's left operand. Packing neighbours turns the accumulator layout into the A layout.
template <typename Format, int Channels>
struct Operand {
  static constexpr int depth = padded_depth(Channels, Format::bytes);
  static constexpr int size = depth * Format::bytes / 8;
  unsigned v[size];
};

template <typename Format, int Channels>
using Sums = Tile<Channels, typename Format::Sum>;

template <typename Format, bool Relu, int Channels>
POINTMILL_DEVICE Operand<Format, Channels> to_operand(const Tile<Channels>& x) {
  Operand<Format, Channels> operand;
#pragma unroll
  for (int i = 0; i < operand.size; ++i) {
    if constexpr (Format::bytes == 4) {
      operand.v[i] = Format::round(Relu ? larger(x.v[i], 0) : x.v[i]);
    } else if constexpr (Format::bytes == 2) {
      operand.v[i] = Format::template pack<Relu>(x.v[2 * i], x.v[2 * i + 1]);
    } else {
      const int j = i / 2 * 8 + i % 2 * 2;
      operand.v[i] =
          j < x.size ? Format::template pack<Relu>(x.v[j], x.v[j + 1], x.v[j + 4], x.v[j + 5]) : 0;
    }
  }
  return operand;
}

template <typename Format, int Channels>
POINTMILL_DEVICE bool has_overflowed(const Operand<Format, Channels>& x) {
  unsigned probe = 0;
#pragma unroll
  for (const unsigned pair : x.v) Format::probe_finite(probe, pair);
  return probe != 0;
}

/// Four matrices of 8 rows by 16 bytes. Each lane gives the shared address of one row.
POINTMILL_DEVICE uint4 load_matrices(unsigned row) {
  uint4 b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.x), "=r"(b.y), "=r"(b.z), "=r"(b.w)
               : "r"(row)
               : "memory");
  return b;
}

POINTMILL_DEVICE uint4 load_transposed_matrices(unsigned row) {
  uint4 b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.x), "=r"(b.y), "=r"(b.z), "=r"(b.w)
               : "r"(row)
               : "memory");
  return b;
}

/// Four matrices of 8 rows by 16 bytes, to 512 bytes of shared memory.
POINTMILL_DEVICE void store_matrices(char* matrices, uint4 b) {
#if POINTMILL_HOPPER
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(matrices) + lane() * 16),
               "r"(b.x), "r"(b.y), "r"(b.z), "r"(b.w)
               : "memory");
#else
  unsigned* words = reinterpret_cast<unsigned*>(matrices) + lane();
  words[0] = b.x, words[32] = b.y, words[64] = b.z, words[96] = b.w;
#endif
}

/// Block `index` of weights that were packed as operands, 16 rows each.
template <typename Format, int Channels>
POINTMILL_DEVICE Operand<Format, Channels> fetch_operand(const char* weights, int index) {
  Operand<Format, Channels> operand;
  const uint4* words = reinterpret_cast<const uint4*>(weights) +
                       static_cast<long long>(index) * (operand.size / 4 * warp_threads) + lane();
#pragma unroll
  for (int i = 0; i < operand.size; i += 4) {
    // The fetch has to stay ahead of a wait, and the assembler would move a read-only load past it.
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(operand.v[i]), "=r"(operand.v[i + 1]), "=r"(operand.v[i + 2]),
                   "=r"(operand.v[i + 3])
                 : "l"(words + i / 4 * warp_threads));
  }
  return operand;
}

}  // namespace pointmill::cuda
