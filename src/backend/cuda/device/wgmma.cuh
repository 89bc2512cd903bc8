#pragma once

// The wgmma instruction, with A in registers and B in shared memory, for each width that is used.

#include "formats.cuh"

namespace pointmill::cuda {

#define POINTMILL_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define POINTMILL_NAMES_16 \
  POINTMILL_NAMES_8        \
  ", %8, %9, %10, %11, %12, %13, %14, %15"
#define POINTMILL_NAMES_32 \
  POINTMILL_NAMES_16       \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define POINTMILL_NAMES_64                                                           \
  POINTMILL_NAMES_32                                                                 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define POINTMILL_NAMES_128                                                                      \
  POINTMILL_NAMES_64                                                                             \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"             \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"             \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, " \
  "%127"

#define POINTMILL_SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define POINTMILL_SUMS_8(i) POINTMILL_SUMS_4(i), POINTMILL_SUMS_4(i + 4)
#define POINTMILL_SUMS_16(i) POINTMILL_SUMS_8(i), POINTMILL_SUMS_8(i + 8)
#define POINTMILL_SUMS_32(i) POINTMILL_SUMS_16(i), POINTMILL_SUMS_16(i + 16)
#define POINTMILL_SUMS_64(i) POINTMILL_SUMS_32(i), POINTMILL_SUMS_32(i + 32)
#define POINTMILL_SUMS_128(i) POINTMILL_SUMS_64(i), POINTMILL_SUMS_64(i + 64)

#define POINTMILL_WGMMA(type, n, count, operands, flag)                        \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " flag                          \
               ", 0;"                                                          \
               "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type \
               " {" POINTMILL_NAMES_##count "}, " operands ", p, 1, 1, 0; }"   \
               : POINTMILL_SUMS_##count(0)                                     \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(accumulate))

#define POINTMILL_WGMMA_CASE(n, count, operands, flag)                                     \
  if constexpr (N == n && Format::bf16) POINTMILL_WGMMA("bf16", n, count, operands, flag); \
  if constexpr (N == n && !Format::bf16) POINTMILL_WGMMA("f16", n, count, operands, flag)

template <typename Format, int N>
POINTMILL_DEVICE void wgmma(float* d, const unsigned* a, unsigned long long b, int accumulate) {
  POINTMILL_WGMMA_CASE(16, 8, "{%8, %9, %10, %11}, %12", "%13");
  POINTMILL_WGMMA_CASE(32, 16, "{%16, %17, %18, %19}, %20", "%21");
  POINTMILL_WGMMA_CASE(64, 32, "{%32, %33, %34, %35}, %36", "%37");
  POINTMILL_WGMMA_CASE(128, 64, "{%64, %65, %66, %67}, %68", "%69");
  POINTMILL_WGMMA_CASE(256, 128, "{%128, %129, %130, %131}, %132", "%133");
}

/// Any multiple of 16 columns, as a sum of powers of two.
template <typename Format, int N, int Piece = 256>
POINTMILL_DEVICE void wgmma_columns(float* d, const unsigned* a, unsigned long long b,
                                    int accumulate) {
  if constexpr (N >= Piece) {
    wgmma<Format, Piece>(d, a, b, accumulate);
    // A column has 32 bytes, and a descriptor counts in 16.
    wgmma_columns<Format, N - Piece, Piece>(d + Piece / 2, a, b + Piece * 2, accumulate);
  } else if constexpr (N > 0) {
    wgmma_columns<Format, N, Piece / 2>(d, a, b, accumulate);
  }
}

/// Describes unswizzled 8 by 8 blocks that are 128 bytes apart along K and 256 along N.
POINTMILL_DEVICE unsigned long long wgmma_descriptor(const char* block) {
  return (shared_address(block) & 0x3ffff) >> 4 | (128ULL >> 4) << 16 | (256ULL >> 4) << 32;
}

/// Stops the compiler from moving other uses of the sums across an asynchronous product.
template <int Channels>
POINTMILL_DEVICE void pin(Tile<Channels>& sums) {
#pragma unroll
  for (int i = 0; i < sums.size; ++i) asm volatile("" : "+f"(sums.v[i])::"memory");
}

template <typename Format, int Channels>
POINTMILL_DEVICE void pin(Operand<Format, Channels>& operand) {
#pragma unroll
  for (int i = 0; i < operand.size; ++i) asm volatile("" : "+r"(operand.v[i])::"memory");
}

}  // namespace pointmill::cuda
