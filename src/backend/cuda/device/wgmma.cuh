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
#define POINTMILL_NAMES_48 \
  POINTMILL_NAMES_32       \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define POINTMILL_NAMES_64 \
  POINTMILL_NAMES_48       \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define POINTMILL_NAMES_128                                                                      \
  POINTMILL_NAMES_64                                                                             \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"             \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"             \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, " \
  "%127"

#define POINTMILL_SUMS_4(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3])
#define POINTMILL_SUMS_8(c, i) POINTMILL_SUMS_4(c, i), POINTMILL_SUMS_4(c, i + 4)
#define POINTMILL_SUMS_16(c, i) POINTMILL_SUMS_8(c, i), POINTMILL_SUMS_8(c, i + 8)
#define POINTMILL_SUMS_32(c, i) POINTMILL_SUMS_16(c, i), POINTMILL_SUMS_16(c, i + 16)
#define POINTMILL_SUMS_48(c, i) POINTMILL_SUMS_32(c, i), POINTMILL_SUMS_16(c, i + 32)
#define POINTMILL_SUMS_64(c, i) POINTMILL_SUMS_32(c, i), POINTMILL_SUMS_32(c, i + 32)
#define POINTMILL_SUMS_128(c, i) POINTMILL_SUMS_64(c, i), POINTMILL_SUMS_64(c, i + 64)

#define POINTMILL_WGMMA_CASE(types, options, constraint, n, count, operands, flag)       \
  if constexpr (N == n)                                                                  \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " flag                                    \
               ", 0;"                                                                    \
               "wgmma.mma_async.sync.aligned.m64n" #n types " {" POINTMILL_NAMES_##count \
               "}, " operands ", p" options "; }"                                        \
               : POINTMILL_SUMS_##count(constraint, 0)                                   \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(accumulate))

#define POINTMILL_WGMMA(Format, types, options, constraint)                                        \
  template <int N>                                                                                 \
  POINTMILL_DEVICE void wgmma(Format, Format::Sum* d, const unsigned* a, unsigned long long b,     \
                              int accumulate) {                                                    \
    POINTMILL_WGMMA_CASE(types, options, constraint, 16, 8, "{%8, %9, %10, %11}, %12", "%13");     \
    POINTMILL_WGMMA_CASE(types, options, constraint, 32, 16, "{%16, %17, %18, %19}, %20", "%21");  \
    POINTMILL_WGMMA_CASE(types, options, constraint, 64, 32, "{%32, %33, %34, %35}, %36", "%37");  \
    POINTMILL_WGMMA_CASE(types, options, constraint, 96, 48, "{%48, %49, %50, %51}, %52", "%53");  \
    POINTMILL_WGMMA_CASE(types, options, constraint, 128, 64, "{%64, %65, %66, %67}, %68", "%69"); \
    POINTMILL_WGMMA_CASE(types, options, constraint, 256, 128, "{%128, %129, %130, %131}, %132",   \
                         "%133");                                                                  \
  }

POINTMILL_WGMMA(Fp16, "k16.f32.f16.f16", ", 1, 1, 0", "+f")
POINTMILL_WGMMA(Bf16, "k16.f32.bf16.bf16", ", 1, 1, 0", "+f")
POINTMILL_WGMMA(E4m3, "k32.f32.e4m3.e4m3", ", 1, 1", "+f")
POINTMILL_WGMMA(E5m2, "k32.f32.e5m2.e5m2", ", 1, 1", "+f")
POINTMILL_WGMMA(Int8, "k32.s32.s8.s8", "", "+r")
POINTMILL_WGMMA(Uint8, "k32.s32.u8.s8", "", "+r")
POINTMILL_WGMMA(Uint8Swapped, "k32.s32.s8.u8", "", "+r")

/// Any multiple of 16 columns, as a sum of powers of two. 96 is common, and one piece.
template <typename Format, int N, int Piece = 256>
POINTMILL_DEVICE void wgmma_columns(typename Format::Sum* d, const unsigned* a,
                                    unsigned long long b, int accumulate) {
  if constexpr (N == 96) {
    wgmma<N>(Format(), d, a, b, accumulate);
  } else if constexpr (N >= Piece) {
    wgmma<Piece>(Format(), d, a, b, accumulate);
    // A column has 32 bytes, and a descriptor counts in 16.
    wgmma_columns<Format, N - Piece, Piece>(d + Piece / 2, a, b + Piece * 2, accumulate);
  } else if constexpr (N > 0) {
    wgmma_columns<Format, N, Piece / 2>(d, a, b, accumulate);
  }
}

/// Describes unswizzled matrices of 8 rows by 16 bytes that are 128 bytes apart along K and 256
/// along N.
POINTMILL_DEVICE unsigned long long wgmma_descriptor(const char* block) {
  return (shared_address(block) & 0x3ffff) >> 4 | (128ULL >> 4) << 16 | (256ULL >> 4) << 32;
}

POINTMILL_DEVICE void pin(float& number) { asm volatile("" : "+f"(number)::"memory"); }
POINTMILL_DEVICE void pin(int& number) { asm volatile("" : "+r"(number)::"memory"); }
POINTMILL_DEVICE void pin(unsigned& number) { asm volatile("" : "+r"(number)::"memory"); }

/// Stops the compiler from moving other uses of sums or an operand across an asynchronous product.
template <typename Registers>
POINTMILL_DEVICE void pin(Registers& registers) {
#pragma unroll
  for (int i = 0; i < registers.size; ++i) pin(registers.v[i]);
}

}  // namespace pointmill::cuda
