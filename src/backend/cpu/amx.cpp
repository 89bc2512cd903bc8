#include "backend/cpu/amx.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#define POINTMILL_AMX __attribute__((target("amx-tile,amx-bf16,amx-int8")))

namespace pointmill::cpu {
namespace {

constexpr int register_rows = BlockUnit::side / 2;

struct alignas(64) RegisterShapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr RegisterShapes shapes;

POINTMILL_AMX void acquire() { _tile_loadconfig(&shapes); }
POINTMILL_AMX void release() { _tile_release(); }

// The intrinsics take only literal register numbers.
#define POINTMILL_DOT(sums, x, weights) \
  if constexpr (Int8) {                 \
    _tile_dpbusd(sums, x, weights);     \
  } else {                              \
    _tile_dpbf16ps(sums, x, weights);   \
  }

// Registers 0 to 3 hold sums, 4 and 5 the two halves of x, and 6 and 7 those of the weights.
template <bool Int8>
POINTMILL_AMX void multiply(const float* x, std::int64_t x_stride, const float* weights, int depth,
                            float* sums) {
  constexpr std::int64_t side = BlockUnit::side;
  constexpr std::int64_t side_bytes = side * sizeof(float);
  const std::int64_t x_bytes = x_stride * std::int64_t{sizeof(float)};
  // GCC's tile loads do not tell the optimiser that they read memory.
  asm volatile("" ::: "memory");
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int k = 0; k < depth; k += BlockUnit::depth_multiple) {
    _tile_loadd(4, x + k, x_bytes);
    _tile_loadd(6, weights + k * side, side_bytes);
    POINTMILL_DOT(0, 4, 6);
    _tile_loadd(7, weights + k * side + register_rows, side_bytes);
    POINTMILL_DOT(1, 4, 7);
    _tile_loadd(5, x + register_rows * x_stride + k, x_bytes);
    POINTMILL_DOT(2, 5, 6);
    POINTMILL_DOT(3, 5, 7);
  }
  _tile_stored(0, sums, side_bytes);
  _tile_stored(1, sums + register_rows, side_bytes);
  _tile_stored(2, sums + register_rows * side, side_bytes);
  _tile_stored(3, sums + register_rows * side + register_rows, side_bytes);
}

constexpr Amx units{{acquire, multiply<false>, release}, {acquire, multiply<true>, release}};

}  // namespace

bool has_amx() {
  constexpr unsigned needed = 1U << 22 | 1U << 24 | 1U << 25;  // BF16, tiles and INT8
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & needed) == needed;
}

const Amx* request_amx() {
  constexpr int request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int tile_data = 18;               // XFEATURE_XTILEDATA
  return has_amx() && syscall(SYS_arch_prctl, request_permission, tile_data) == 0 ? &units
                                                                                  : nullptr;
}

}  // namespace pointmill::cpu

#else

namespace pointmill::cpu {

bool has_amx() { return false; }
const Amx* request_amx() { return nullptr; }

}  // namespace pointmill::cpu

#endif
