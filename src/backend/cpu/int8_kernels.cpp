// Highway compiles this file once for each target.
#include "backend/cpu/targets.h"

#include <array>
#include <cstring>

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/int8_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backend/cpu/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace pointmill::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> integers;
constexpr int panel_width = 4 * lanes;

bool round_to_bytes(Matrix x, int rows, Rounding rounding, Bytes bytes) {
  const Vector least = hn::Set(floats, rounding.never_negative ? 0 : -128);
  const Vector most = hn::Set(floats, rounding.never_negative ? 255 : 127);
  const auto shift = hn::Set(integers, rounding.never_negative ? 0 : 128);
  bool within = true;
  for (int row = 0; row < rows; ++row) {
    for (int c = 0; c < x.channels; c += lanes) {
      const Vector value = hn::IfThenElseZero(hn::FirstN(floats, HWY_MIN(lanes, x.channels - c)),
                                              hn::Load(floats, x.row(row) + c));
      const Vector size = rounding.never_negative ? value : hn::Abs(value);
      within &= hn::AllTrue(floats, hn::Le(size, hn::Set(floats, rounding.limit)));
      const auto whole = hn::Add(hn::NearestInt(hn::Clamp(value, least, most)), shift);
      constexpr hn::Rebind<std::uint8_t, Floats> narrow;
      hn::StoreU(hn::DemoteTo(narrow, whole), narrow, bytes.row(row) + c);
    }
  }
  return within;
}

void multiply(Bytes x, int rows, const std::int8_t* weights, int quads, std::int32_t* sums) {
  constexpr hn::Repartition<std::uint8_t, Floats> inputs;
  constexpr hn::Repartition<std::int8_t, Floats> factors;
  for (int row = 0; row < rows; ++row, sums += panel_width) {
    hn::Vec<decltype(integers)> totals[4];
    POINTMILL_UNROLLED for (auto& total : totals) total = hn::Zero(integers);
    for (int k = 0; k < quads; ++k) {
      std::int32_t quad = 0;
      std::memcpy(&quad, x.row(row) + 4 * k, 4);
      POINTMILL_UNROLLED for (int v = 0; v < 4; ++v) {
        totals[v] = hn::SumOfMulQuadAccumulate(
            integers, hn::BitCast(inputs, hn::Set(integers, quad)),
            hn::Load(factors, weights + 4 * (k * panel_width + v * lanes)), totals[v]);
      }
    }
    POINTMILL_UNROLLED for (int v = 0; v < 4; ++v) hn::Store(totals[v], integers, sums + v * lanes);
  }
}

void finish_sums(const Product& product, const IntegerSums& sums) {
  for (int c = 0; c < sums.width && sums.first_column + c < product.y.channels; c += lanes) {
    const int column = sums.first_column + c;
    for (int row = 0; row < product.rows; ++row) {
      const auto sum = hn::Add(hn::Load(integers, sums.data + row * sums.width + c),
                               hn::Load(integers, sums.offsets + column));
      Vector one[] = {hn::Mul(hn::ConvertTo(floats, sum), hn::Load(floats, sums.scales + column))};
      finish(product, row, column, one);
    }
  }
}

constexpr Int8Kernels int8{round_to_bytes, panel_width, multiply, finish_sums};

}  // namespace
}  // namespace pointmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointmill::cpu {

const Int8Kernels* int8_kernels(Target target) { return POINTMILL_FOR_TARGET(target, int8); }

}  // namespace pointmill::cpu
#endif
