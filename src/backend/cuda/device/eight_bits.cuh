#pragma once

// The 8-bit formats. A lane holds channels 2q, 2q + 1, 2q + 8 and 2q + 9 of every 16, and packs
// them as the instruction's depths 4q to 4q + 3. The weights are in the same order: see byte_in_16.

#include "tile.cuh"

namespace pointmill::cuda {

#define POINTMILL_MMA_8_BITS(types, constraint)                                              \
  static POINTMILL_DEVICE void mma(Sum* sums, const unsigned* a, unsigned b0, unsigned b1) { \
    asm("mma.sync.aligned.m16n8k32.row.col." types                                           \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
        : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]), constraint(sums[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));                     \
  }

#define POINTMILL_FP8_FORMAT(Name, type)                                                        \
  struct Name {                                                                                 \
    using Sum = float;                                                                          \
    using Swapped = Name;                                                                       \
    static constexpr int bytes = 1;                                                             \
    static constexpr bool on_tensor_cores = true;                                               \
    template <bool Relu>                                                                        \
    static POINTMILL_DEVICE unsigned short pack(float low, float high) {                        \
      unsigned short pair;                                                                      \
      if constexpr (Relu) {                                                                     \
        asm("cvt.rn.satfinite.relu." type "x2.f32 %0, %1, %2;"                                  \
            : "=h"(pair)                                                                        \
            : "f"(high), "f"(low));                                                             \
      } else {                                                                                  \
        asm("cvt.rn.satfinite." type "x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));  \
      }                                                                                         \
      return pair;                                                                              \
    }                                                                                           \
    template <bool Relu>                                                                        \
    static POINTMILL_DEVICE unsigned pack(float a, float b, float c, float d) {                 \
      unsigned word;                                                                            \
      asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(pack<Relu>(a, b)), "h"(pack<Relu>(c, d))); \
      return word;                                                                              \
    }                                                                                           \
    POINTMILL_MMA_8_BITS("f32." type "." type ".f32", "+f")                                     \
  }
POINTMILL_FP8_FORMAT(E4m3, "e4m3");
POINTMILL_FP8_FORMAT(E5m2, "e5m2");

template <bool Unsigned>
struct Integers {
  using Sum = int;
  static constexpr int bytes = 1;
  static constexpr bool on_tensor_cores = true;

  /// The assembler makes one instruction of this. `above` moves to the upper half.
  template <bool Relu>
  static POINTMILL_DEVICE unsigned pack(float low, float high, unsigned above = 0) {
    const auto nearest = [](float x) {
      return __float2int_rn(Relu && !Unsigned ? fmaxf(x, 0) : x);
    };
    unsigned word;
    if constexpr (Unsigned) {
      asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;"
          : "=r"(word)
          : "r"(nearest(high)), "r"(nearest(low)), "r"(above));
    } else {
      asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;"
          : "=r"(word)
          : "r"(nearest(high)), "r"(nearest(low)), "r"(above));
    }
    return word;
  }

  template <bool Relu>
  static POINTMILL_DEVICE unsigned pack(float a, float b, float c, float d) {
    return pack<Relu>(a, b, pack<Relu>(c, d));
  }
};

struct Int8 : Integers<false> {
  using Swapped = Int8;
  POINTMILL_MMA_8_BITS("s32.s8.s8.s32", "+r")
};

struct Uint8Swapped : Integers<true> {
  POINTMILL_MMA_8_BITS("s32.s8.u8.s32", "+r")
};

/// Unsigned inputs, and signed weights.
struct Uint8 : Integers<true> {
  using Swapped = Uint8Swapped;
  POINTMILL_MMA_8_BITS("s32.u8.s8.s32", "+r")
};

/// The assembler of CUDA 13.0 folds a max with 0 into the conversion to Uint8, and makes an
/// instruction that the card refuses. An addition in between stops that.
POINTMILL_DEVICE float unfolded(float x) { return __fadd_rn(x, 0); }

template <int Channels>
POINTMILL_DEVICE Tile<Channels> unfolded(Tile<Channels> x) {
#pragma unroll
  for (int i = 0; i < x.size; ++i) x.v[i] = unfolded(x.v[i]);
  return x;
}

/// Whether a number is past the limit of an 8-bit layer, or NaN.
template <bool Relu>
POINTMILL_DEVICE bool exceeds(float x, float limit) {
  return !((Relu ? x : fabsf(x)) <= limit);
}

template <bool Relu, int Channels>
POINTMILL_DEVICE bool exceeds(const Tile<Channels>& x, const char* limit) {
  // Positive floats order as integers do, with NaN last, and an integer max takes three at once.
  int peaks[2] = {};
#pragma unroll
  for (int i = 0; i < x.size; i += 2) {
    int& peak = peaks[x.half(i)];
    if constexpr (Relu) {
      peak = max(peak, max(__float_as_int(x.v[i]), __float_as_int(x.v[i + 1])));
    } else {
      peak = __float_as_int(larger(larger(__int_as_float(peak), fabsf(x.v[i])), fabsf(x.v[i + 1])));
    }
  }
  return max(peaks[0], peaks[1]) > *reinterpret_cast<const int*>(limit);
}

/// An 8-bit product's result, from its sums.
template <int Channels, typename Sum>
POINTMILL_DEVICE Tile<Channels> scale_sums(const Tile<Channels, Sum>& sums,
                                           const Tile<Channels>& scales,
                                           const Tile<Channels>& start) {
  Tile<Channels> result;
#pragma unroll
  for (int i = 0; i < sums.size; ++i) {
    result.v[i] = fmaf(static_cast<float>(sums.v[i]), scales.v[i], start.v[i]);
  }
  return result;
}

}  // namespace pointmill::cuda
