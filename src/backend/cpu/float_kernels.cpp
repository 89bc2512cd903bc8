// Highway compiles this file once for each target.
#include "backend/cpu/targets.h"

#include <array>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/float_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/sparse_loops.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<hwy::bfloat16_t, Floats> halves;

struct Fp32 {
  using Sum = Vector;
  static constexpr int sparse_vectors = 8;
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
    return hn::MulAdd(x, weights, sum);
  }
};

struct Bf16 {
  using Sum = Vector;
  static HWY_INLINE Sum multiply_add(Vector x, Vector weights, Sum sum) {
    Vector odd = hn::Zero(floats);
    const Vector even = hn::ReorderWidenMulAccumulate(floats, hn::BitCast(halves, x),
                                                      hn::BitCast(halves, weights), sum, odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  }
};

bool round_to_bf16(Matrix x, int rows, Rounding /*rounding*/, Matrix words) {
  for (int row = 0; row < rows; ++row) {
    for (int word = 0; word < words.channels; word += lanes) {
      const auto rounded =
          hn::OrderedDemote2To(halves, load_within(x.row(row), x.channels, 2 * word),
                               load_within(x.row(row), x.channels, 2 * word + lanes));
      hn::Store(hn::BitCast(floats, rounded), floats, words.row(row) + word);
    }
  }
  return true;
}

constexpr ProductKernels fp32{.panel_width = panel_width,
                              .multiply = multiply<Fp32>,
                              .sparse_width = sparse_pays ? sparse_width<Fp32> : 0,
                              .most_sparse_density = 0.65,
                              .drop_zeros = drop_zeros<Fp32>,
                              .multiply_sparse = multiply_sparse<Fp32>};

constexpr ProductKernels bf16{.per_word = 2,
                              .panel_width = panel_width,
                              .round = round_to_bf16,
                              .multiply = multiply<Bf16>,
                              .multiply_blocks = multiply_blocks<Vector>};

}  // namespace
}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointmill::cpu {

const ProductKernels* fp32_kernels(Target target) { return POINTMILL_FOR_TARGET(target, fp32); }
const ProductKernels* bf16_kernels(Target target) { return POINTMILL_FOR_TARGET(target, bf16); }

}  // namespace pointmill::cpu
#endif
