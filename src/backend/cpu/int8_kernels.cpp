// Highway compiles this file once for each target.
#define POINTMILL_WITHOUT_BF16
#include "backend/cpu/targets.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/int8_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/sparse_loops.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<std::int16_t, Floats> shorts;

// x86 multiplies bytes without a sign by bytes with one, and Arm wants a sign on all.
constexpr bool signed_bytes = HWY_ARCH_ARM_A64;

template <bool NeverNegative, int PerWord>
constexpr int shift_of = PerWord == 2 || NeverNegative != signed_bytes ? 0
                         : NeverNegative                               ? -128
                                                                       : 128;

template <bool NeverNegative, int PerWord>
bool round_rows(Matrix x, int rows, float limit, Matrix words) {
  // Floats near this one are whole numbers, so adding it rounds to nearest even.
  const Vector rounder = hn::Set(floats, 0x1.8p23F);
  const Integers origin =
      hn::Sub(hn::BitCast(integers, rounder), hn::Set(integers, shift_of<NeverNegative, PerWord>));
  const Vector least = hn::Set(floats, NeverNegative ? 0 : -128);
  const Vector most = hn::Set(floats, NeverNegative ? 255 : 127);
  auto within = hn::FirstN(floats, lanes);
  for (int row = 0; row < rows; ++row) {
    for (int word = 0; word < words.channels; word += lanes) {
      Integers parts[PerWord];
      POINTMILL_UNROLLED for (int i = 0; i < PerWord; ++i) {
        const Vector value = load_within(x.row(row), x.channels, PerWord * word + i * lanes);
        const Vector size = NeverNegative ? value : hn::Abs(value);
        within = hn::And(within, hn::Le(size, hn::Set(floats, limit)));
        const Vector rounded = hn::Add(hn::Clamp(value, least, most), rounder);
        parts[i] = hn::Sub(hn::BitCast(integers, rounded), origin);
      }
      const auto first = hn::OrderedDemote2To(shorts, parts[0], parts[1]);
      if constexpr (PerWord == 2) {
        hn::Store(hn::BitCast(floats, first), floats, words.row(row) + word);
      } else {
        using Byte = std::conditional_t<signed_bytes, std::int8_t, std::uint8_t>;
        const auto all = hn::OrderedDemote2To(hn::Repartition<Byte, Floats>(), first,
                                              hn::OrderedDemote2To(shorts, parts[2], parts[3]));
        hn::Store(hn::BitCast(floats, all), floats, words.row(row) + word);
      }
    }
  }
  return hn::AllTrue(floats, within);
}

template <int PerWord>
bool round_to_int8(Matrix x, int rows, Rounding rounding, Matrix words) {
  return rounding.never_negative ? round_rows<true, PerWord>(x, rows, rounding.limit, words)
                                 : round_rows<false, PerWord>(x, rows, rounding.limit, words);
}

#if HWY_ARCH_ARM_A64
/// Two products fit in 16 bits, since no weight is -128.
struct Plain {
  using Sum = Integers;
  static constexpr int per_word = 4;
  /// The first two bytes of each word, and then the last two.
  static HWY_INLINE int8x16_t in_halves(Vector words) {
    constexpr uint8x16_t order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return vqtbl1q_s8(vreinterpretq_s8_f32(words.raw), order);
  }
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
    const int8x16_t a = in_halves(x);
    const int8x16_t b = in_halves(weights);
    return Sum(vpadalq_s16(sum.raw, vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b)));
  }
};
#else
HWY_INLINE Integers accumulate(Integers sum, Integers more) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // Left to itself, GCC copies every sum to another register and back.
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(more.raw));
  return sum;
#else
  return hn::Add(sum, more);
#endif
}

/// In 16 bits, which is exact for any weights.
struct Plain {
  using Sum = Integers;
  static constexpr int per_word = 2;
  static constexpr int sparse_vectors = 8;
  static constexpr double most_sparse_density = 0.9;
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
    return accumulate(sum, hn::WidenMulPairwiseAdd(integers, hn::BitCast(shorts, x),
                                                   hn::BitCast(shorts, weights)));
  }
};
#endif

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// vpmaddubsw adds two products in 16 bits, and would saturate on other weights.
struct BoundedPairs {
  using Sum = Integers;
  static constexpr int per_word = 4;
  static constexpr int sparse_vectors = 8;
  static constexpr double most_sparse_density = 0.9;
  /// The products of two words without these bits still add up within 16 bits.
  static constexpr auto large_bits = static_cast<std::int32_t>(0x80808080);

  static HWY_INLINE auto pairs(Vector x, Vector weights) {
    return hn::SatWidenMulPairwiseAdd(shorts,
                                      hn::BitCast(hn::Repartition<std::uint8_t, Floats>(), x),
                                      hn::BitCast(hn::Repartition<std::int8_t, Floats>(), weights));
  }
  static HWY_INLINE Sum widen_add(hn::Vec<decltype(shorts)> halves, Sum sum) {
    return accumulate(sum, hn::WidenMulPairwiseAdd(integers, halves, hn::Set(shorts, 1)));
  }
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
    return widen_add(pairs(x, weights), sum);
  }
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Vector other_x, Vector other_weights,
                                     Sum sum) {
    return widen_add(hn::Add(pairs(x, weights), pairs(other_x, other_weights)), sum);
  }
};
#else
using BoundedPairs = Plain;
#endif

// In assembly, because targets of their own would compile every other kernel again.
#if HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
struct Dots {
  using Sum = Integers;
  static constexpr int per_word = 4;
  /// Its lists are short and quick, so going from one to the next must be rare.
  static constexpr int sparse_vectors = lanes;
  static constexpr double most_sparse_density = lanes == 16 ? 0.66 : 0.75;
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
#ifdef __ARM_FEATURE_DOTPROD
    sum.raw = vdotq_s32(sum.raw, vreinterpretq_s8_f32(x.raw), vreinterpretq_s8_f32(weights.raw));
#elif HWY_ARCH_ARM_A64
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(x.raw), "w"(weights.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(weights.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
#endif
    return sum;
  }
};
#else
using Dots = Plain;
#endif

template <typename Operands>
constexpr ProductKernels kernels_for() {
  constexpr int per_word = Operands::per_word;
  ProductKernels kernels{.per_word = per_word,
                         .panel_width = panel_width,
                         .round = round_to_int8<per_word>,
                         .signed_shift = shift_of<false, per_word>,
                         .unsigned_shift = shift_of<true, per_word>,
                         .multiply = multiply<Operands>,
                         .multiply_blocks = multiply_blocks<Integers>};
  if constexpr (sparse_pays) {
    kernels.sparse_width = sparse_width<Operands>;
    kernels.most_sparse_density = Operands::most_sparse_density;
    kernels.drop_zeros = drop_zeros<Operands>;
    kernels.multiply_sparse = multiply_sparse<Operands>;
  }
  return kernels;
}

/// In the order of `Int8Method`.
constexpr std::array int8{kernels_for<Plain>(), kernels_for<BoundedPairs>(), kernels_for<Dots>()};

}  // namespace
}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointmill::cpu {

const ProductKernels* int8_kernels(Target target, Int8Method method) {
  const auto* all = POINTMILL_FOR_TARGET(std::min(target, Target::avx512), int8);
  return all == nullptr ? nullptr : &(*all)[static_cast<std::size_t>(method)];
}

}  // namespace pointmill::cpu
#endif
