#pragma once

// Sets Highway up, and so comes before its headers. Only its headers are used: the choice of a
// target is made in instruction_set.cpp, and its assertions, which abort, are off.
#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLE_PCLMUL_AES
#ifdef POINTMILL_WITHOUT_BF16
#define POINTMILL_UNUSED_TARGETS HWY_AVX3_ZEN4
#else
#define POINTMILL_UNUSED_TARGETS 0
#define HWY_WANT_AVX3_ZEN4 1
#endif

// Each target costs build time, and these would add nothing. Scalable vectors cannot be the
// elements of the arrays that hold a block of sums.
#define HWY_DISABLED_TARGETS                                                                   \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON_BF16 | HWY_SVE | \
   HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | POINTMILL_UNUSED_TARGETS)

/// The address of the copy of `name` that was compiled for a Target, or null.
#define POINTMILL_FOR_TARGET(target, name)                                      \
  std::array<decltype(&HWY_STATIC_DISPATCH(name)), 4>{                          \
      &HWY_STATIC_DISPATCH(name), HWY_CHOOSE_AVX2(name), HWY_CHOOSE_AVX3(name), \
      HWY_CHOOSE_AVX3_ZEN4(name)}[static_cast<std::size_t>(target)]
