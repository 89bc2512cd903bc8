#include <array>
#include <bit>
#include <cmath>

#include "backend/cpu/cpu.h"
#include "backend/cpu/executable.h"
#include "backend/cpu/harness.h"
#include "backend/reference/reference.h"
#include "program/precision.h"
#include "support/files.h"

namespace pointmill::cpu::test {
namespace {

using pointmill::test::fails_with;
using CpuBf16 = OnEachInstructionSet;

Values rounded(Values values) {
  for (float& value : values) {
    int exponent = 0;
    const float fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
  }
  return values;
}

/// What BlockUnit promises, so that the tiling around AMX is tested on CPUs without it.
void multiply_in_software(const float* x, std::int64_t x_stride, const float* weights, int depth,
                          float* sums) {
  ASSERT_EQ(depth % BlockUnit::depth_multiple, 0);
  const auto half = [](float pair, int which) {
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(pair) >> (16 * which) << 16);
  };
  for (int i = 0; i < BlockUnit::side * BlockUnit::side; ++i) {
    sums[i] = 0;
    for (int k = 0; k < 2 * depth; ++k) {
      sums[i] += half(x[i / BlockUnit::side * x_stride + k / 2], k % 2) *
                 half(weights[k / 2 * BlockUnit::side + i % BlockUnit::side], k % 2);
    }
  }
}
constexpr BlockUnit software_unit{[] {}, multiply_in_software, [] {}};

Program layers(int inputs, int outputs, const Values& weights) {
  Builder b;
  const ValueId points = b.input("points", point_rows, inputs);
  const ValueId shift = b.input("shift", cloud_rows, outputs);
  const auto layer = [&] { return b.linear(points, weights, noise(outputs, 3)); };
  b.output("stored", b.unary(Unary::relu, b.binary(Binary::add, layer(), shift)));
  b.output("pooled", b.reduce(Reduction::max, layer()));
  return b.finish();
}

void expect_exact_products_of_rounded_operands(const InstructionSet& set) {
  for (const auto& [inputs, outputs] : {std::pair{1, 1}, {9, 13}, {32, 32}, {33, 49}, {70, 100}}) {
    SCOPED_TRACE(inputs);
    const std::vector<std::int64_t> sizes{1, 0, 40, 70};
    const Values weights = noise(std::int64_t{inputs} * outputs, 1);
    const Values shift = noise(std::int64_t{4} * outputs, 4);
    Values points = noise(std::int64_t{111} * inputs, 2);
    points[0] = 1 + 1.F / 256;  // Ties, of which one goes down and one up.
    points[1] = 1 + 3.F / 256;
    const Program program = with_precision(layers(inputs, outputs, weights), Precision::bf16);
    const Program exact = layers(inputs, outputs, rounded(weights));
    EXPECT_LT(relative_error(
                  run(*make_executable(plan(program), set, 8), program, sizes, {points, shift}),
                  run(*reference::compile(exact), exact, sizes, {rounded(points), shift})),
              1e-6);
  }
}

TEST_P(CpuBf16, RoundsOperandsToNearestEvenAndSumsInFp32) {
  expect_exact_products_of_rounded_operands(choose_instruction_set({Precision::bf16}));
}

TEST_P(CpuBf16, TilesForABlockUnit) {
  InstructionSet set = choose_instruction_set({Precision::bf16});
  set.bf16.blocks = &software_unit;
  expect_exact_products_of_rounded_operands(set);
}

TEST_P(CpuBf16, KeepsEveryNan) {
  // Rounding by a plain addition would turn these into infinity and zero.
  for (const std::uint32_t bits : {0x7f800001U, 0xffffffffU, 0x7fffffffU}) {
    auto nan = std::bit_cast<float>(bits);
    alignas(64) std::array<float, row_alignment> pairs{};
    choose_instruction_set({Precision::bf16})
        .bf16.kernels->round({&nan, 0, 1}, 1, {}, {pairs.data(), 0, 1});
    EXPECT_TRUE(std::isnan(std::bit_cast<float>(std::bit_cast<std::uint32_t>(pairs[0]) << 16)));
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuBf16, testing::ValuesIn(available_instruction_sets()),
                         [](const auto& test) { return test.param; });

TEST(CpuInstructionSet, TakesBf16OnlyWhereTheCpuHasIt) {
  const NamedInstructionSet unnamed("");
  const auto choose = [] { return choose_instruction_set({Precision::bf16}).title; };
  const std::string best = available_instruction_sets().front();
  if (best == "amx" || best == "avx512bf16") {
    EXPECT_THAT(choose(), testing::Not(testing::HasSubstr("emulated")));
  } else {
    EXPECT_THAT(choose, fails_with("bf16 needs a CPU with"));
  }
}

TEST(CpuInstructionSet, RefusesFp16AndUnknownNames) {
  EXPECT_THAT([] { choose_instruction_set({Precision::fp16}); }, fails_with("no fp16"));
  const NamedInstructionSet named("mmx");
  EXPECT_THAT([] { choose_instruction_set({Precision::fp32}); },
              fails_with(available_instruction_sets().back()));
}

}  // namespace
}  // namespace pointmill::cpu::test
