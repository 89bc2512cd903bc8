#include <bit>
#include <cmath>
#include <limits>

#include "backend/cpu/buffer.h"
#include "backend/cpu/harness.h"
#include "backend/cpu/instruction_set.h"

namespace pointmill::cpu::test {
namespace {

using CpuRowKernels = OnEachInstructionSet;
using Limits = std::numeric_limits<float>;

const Values special{0.F,
                     -0.F,
                     0.5F,
                     -1.5F,
                     2.F,
                     2.5F,
                     Limits::max(),
                     -Limits::max(),
                     Limits::denorm_min(),
                     Limits::infinity(),
                     -Limits::infinity(),
                     Limits::quiet_NaN()};

/// Below the normal numbers, the error is measured against the smallest of them.
bool close(float actual, double exact, double least_size = Limits::min()) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(rounded)) return std::isnan(actual);
  if (std::isinf(rounded)) return actual == rounded;
  return std::abs(actual - exact) <= 1e-6 * std::max(std::abs(exact), least_size);
}

TEST_P(CpuRowKernels, UnaryFunctionsHoldOverAllFloats) {
  Values values = noise(20000, 1, 6);
  for (const Values& more : {noise(20000, 2, 300), special}) {
    values.insert(values.end(), more.begin(), more.end());
  }
  // A prime step visits every exponent with varied fractions.
  for (std::uint64_t bits = 0; bits >> 32 == 0; bits += 100003) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  const int count = static_cast<int>(values.size());
  const Buffer<float> x(values, padded(count));
  const Buffer<float> y(padded(count));
  const RowKernels& kernels = *choose_instruction_set({Precision::fp32}).rows;
  for (int index = 0; index <= static_cast<int>(last_unary); ++index) {
    const auto function = static_cast<Unary>(index);
    kernels.unary(function, 0.25F, 3, {x.data(), 0, count}, {y.data(), 0, count}, 1);
    for (int i = 0; i < count; ++i) {
      const double exact = evaluate(function, values[i], 0.25, 3);
      // At a zero of a wave, the argument's own rounding is an absolute error.
      const bool wave =
          (function == Unary::sin || function == Unary::cos) && std::abs(values[i]) > 1;
      ASSERT_TRUE(close(y.data()[i], exact, wave ? 1 : Limits::min()))
          << name_of(function) << '(' << values[i] << ") = " << y.data()[i] << ", not " << exact;
    }
  }
}

TEST_P(CpuRowKernels, BinaryFunctionsHoldForSpecialValues) {
  const int count = static_cast<int>(special.size());
  const Buffer<float> many(special, padded(count));
  const Buffer<float> y(padded(count));
  const RowKernels& kernels = *choose_instruction_set({Precision::fp32}).rows;
  for (int index = 0; index <= static_cast<int>(Binary::keep); ++index) {
    const auto function = static_cast<Binary>(index);
    for (int i = 0; i < count; ++i) {
      kernels.binary(function, {many.data() + i, 0, 1}, {many.data(), 0, count},
                     {y.data(), 0, count}, 1);
      for (int j = 0; j < count; ++j) {
        ASSERT_TRUE(close(y.data()[j], evaluate(function, special[i], special[j])))
            << name_of(function) << '(' << special[i] << ", " << special[j]
            << ") = " << y.data()[j];
      }
    }
  }
}

TEST_P(CpuRowKernels, ChannelReductionsSeeEveryChannelAndNoPadding) {
  constexpr int count = 21;
  const RowKernels& kernels = *choose_instruction_set({Precision::fp32}).rows;
  const Buffer<float> y(padded(1));
  for (int poisoned = 0; poisoned < padded(count); ++poisoned) {
    const Buffer<float> x(Values(count, -2), padded(count));
    x.data()[poisoned] = Limits::quiet_NaN();
    for (const auto& [reduction, clean] : {std::pair{Reduction::max, -2}, {Reduction::sum, -42}}) {
      kernels.channel_reduce(reduction, {x.data(), 0, count}, {y.data(), 0, 1}, 1);
      EXPECT_TRUE(poisoned < count ? std::isnan(*y.data()) : *y.data() == float(clean)) << poisoned;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuRowKernels, testing::ValuesIn(available_instruction_sets()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace pointmill::cpu::test
