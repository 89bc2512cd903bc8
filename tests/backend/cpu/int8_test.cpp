#include <cmath>
#include <cstring>
#include <limits>

#include "backend/cpu/cpu.h"
#include "backend/cpu/executable.h"
#include "backend/cpu/group.h"
#include "backend/cpu/harness.h"
#include "backend/reference/reference.h"

namespace pointmill::cpu::test {
namespace {

using pointmill::test::fails_with;
using Sizes = std::vector<std::int64_t>;
using CpuInt8 = OnEachInstructionSet;

constexpr float limit = 1000;

/// Multiples of `step` within `size` of 0.
Values steps(std::int64_t count, unsigned seed, float size, float step = 1) {
  Values values = noise(count, seed, size / step);
  for (float& value : values) value = std::round(value) * step;
  return values;
}

/// Scales are powers of two and biases whole, so that only the sums could be inexact.
ValueId int8_linear(Builder& b, ValueId x, const Values& weights, bool never_negative) {
  const int outputs = static_cast<int>(weights.size()) / b[x].channels;
  Operation linear{OpKind::linear, "layer", b[x].rows, outputs, {x}, weights, steps(outputs, 1, 9)};
  Values scales(outputs);
  for (int n = 0; n < outputs; ++n) scales[n] = std::ldexp(1.F, -(n % 3));
  linear.precision = Precision::int8;
  linear.scales = scales;
  linear.never_negative = never_negative;
  linear.input_limit = limit;
  return b.append(std::move(linear));
}

Program one_layer(int inputs, const Values& weights, bool never_negative) {
  Builder b;
  b.output("y", int8_linear(b, b.input("points", point_rows, inputs), weights, never_negative));
  return b.finish();
}

Program every_epilogue(int inputs, int outputs, float largest_weight, bool never_negative) {
  Builder b;
  const ValueId points = b.input("points", point_rows, inputs);
  const ValueId shift = b.input("shift", cloud_rows, outputs);
  const Values weights = steps(std::int64_t{inputs} * outputs, 2, largest_weight);
  const auto shifted = [&] {
    return b.binary(Binary::add, int8_linear(b, points, weights, never_negative), shift);
  };
  b.output("stored", b.unary(Unary::relu, shifted()));
  b.output("pooled", b.reduce(Reduction::max, shifted()));
  b.output("per cloud", int8_linear(b, b.reduce(Reduction::max, points), weights, never_negative));
  return b.finish();
}

struct Case {
  Program program;
  Sizes sizes;
  std::vector<Values> inputs;
  Values expected = run(*reference::compile(program), program, sizes, inputs);
};

/// The reference is slow, so all instruction sets share its results.
const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> made;
    const Sizes sizes{1, 0, 8, 100};  // The second tile is all of one cloud.
    for (const auto& [inputs, outputs] :
         {std::pair{1, 1}, {9, 13}, {34, 49}, {67, 300}, {263, 270}}) {
      for (const float largest_weight : {127.F, 64.F}) {
        for (const bool never_negative : {false, true}) {
          // Halves are ties, and some values saturate. Many zeros make the product skip them.
          Values points = steps(std::int64_t{109} * inputs, 3, 300, 0.5);
          const Values keep = noise(std::ssize(points), 4);
          for (std::size_t i = 0; i < points.size() * 96 / 109; ++i) {
            if (keep[i] < 0.8) points[i] = 0;
          }
          made.push_back({every_epilogue(inputs, outputs, largest_weight, never_negative),
                          sizes,
                          {points, steps(std::int64_t{4} * outputs, 5, 999)}});
        }
      }
    }
    return made;
  }();
  return all;
}

void expect_exact(const InstructionSet& set, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    const Case& one = cases()[index];
    for (const int threads : {1, 8}) {
      EXPECT_EQ(run(*make_executable(plan(one.program), set, threads), one.program, one.sizes,
                    one.inputs),
                one.expected)
          << "case " << index << ", threads " << threads;
    }
  }
}

TEST_P(CpuInt8, EqualsTheReferenceAtAnyWidthAndThreadCount) {
  expect_exact(choose_instruction_set({Precision::int8}), cases().size());
}

/// What BlockUnit promises, so that the tiling around AMX is tested on CPUs without it.
void multiply_bytes_in_software(const float* x, std::int64_t x_stride, const float* weights,
                                int depth, float* sums) {
  constexpr int side = BlockUnit::side;
  for (int i = 0; i < side * side; ++i) {
    const auto* row = reinterpret_cast<const std::uint8_t*>(x + i / side * x_stride);
    const auto* column = reinterpret_cast<const std::int8_t*>(weights + i % side);
    std::int32_t sum = 0;
    for (int k = 0; k < 4 * depth; ++k) sum += row[k] * column[k / 4 * 4 * side + k % 4];
    std::memcpy(sums + i, &sum, sizeof sum);
  }
}

TEST(CpuInt8Blocks, TilesForABlockUnit) {
  static constexpr BlockUnit software_byte_unit{[] {}, multiply_bytes_in_software, [] {}};
  InstructionSet set = choose_instruction_set({Precision::int8});
  const ProductKernels& kernels = *set.bounded_int8.kernels;
  if (kernels.per_word != 4 || kernels.unsigned_shift != 0) GTEST_SKIP() << "needs AVX2";
  set.int8 = set.bounded_int8 = {&kernels, &software_byte_unit};
  expect_exact(set, 10);
}

TEST_P(CpuInt8, NeverSaturatesItsSums) {
  // At the bound for pairs, just past it, and far past it. The depth is the greatest allowed.
  constexpr int inputs = 1 << 16;
  for (const auto& [even, odd] :
       {std::pair{64.F, 64.F}, {127, 1}, {127, -127}, {65, 64}, {127, 127}}) {
    Values weights(std::size_t{2} * inputs);
    for (int k = 0; k < inputs; ++k) weights[inputs + k] = -(weights[k] = k % 2 == 0 ? even : odd);
    for (const bool never_negative : {false, true}) {
      const Program program = one_layer(inputs, weights, never_negative);
      Values points(inputs, 255);
      points.resize(weights.size(), -128);
      const Values y = run(*compile(plan(program), 1), program, {2}, {points});
      const float sum = (even + odd) * inputs / 2;
      const float most = (never_negative ? 255.F : 127.F) * sum;
      const float least = (never_negative ? 0.F : -128.F) * sum;
      const Numbers& bias = program[1].bias;
      EXPECT_EQ(
          y, (Values{most + bias[0], -most / 2 + bias[1], least + bias[0], -least / 2 + bias[1]}))
          << even << " and " << odd;
    }
  }
}

TEST_P(CpuInt8, NeverSaturatesWordsThatGoInTwos) {
  // Rows are half zeros, so that they are listed. The rest is as large as a small word gets, just
  // larger, or both, and an even or an odd number of words.
  constexpr int inputs = 128;
  constexpr int outputs = 256;
  Values weights(std::size_t{inputs} * outputs);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = i / inputs % 2 == 0 ? 64 : -64;
  Values points;
  for (const auto& [first, second] : {std::pair{127.F, 127.F}, {128, 128}, {127, 255}, {255, 1}}) {
    for (const int words : {16, 15, 1}) {
      for (int k = 0; k < inputs; ++k)
        points.push_back(k / 4 >= words ? 0 : k / 4 % 2 == 0 ? first : second);
    }
  }
  const Program program = one_layer(inputs, weights, true);
  const Sizes sizes{std::ssize(points) / inputs};
  EXPECT_EQ(run(*compile(plan(program), 1), program, sizes, {points}),
            run(*reference::compile(program), program, sizes, {points}));
}

TEST_P(CpuInt8, MixesWithOtherPrecisionsInAStage) {
  // BF16 holds these weights and the whole numbers that the INT8 layer is clipped to.
  Builder b;
  const ValueId wide = b.linear(b.input("points", point_rows, 3), steps(210, 1, 9));
  const ValueId narrow = int8_linear(b, b.unary(Unary::relu, wide), steps(2100, 2, 3), true);
  b.output("y", b.linear(b.unary(Unary::clip, narrow, -60, 60), steps(150, 3, 99)));
  Program program = b.finish();
  const std::vector<Values> inputs{steps(600, 4, 9)};
  const Values expected = run(*reference::compile(program), program, {200}, inputs);
  program.operations[wide].precision = Precision::fp32;
  program.operations.back().precision = Precision::bf16;
  ASSERT_EQ(plan(program).stages.size(), 1);
  EXPECT_EQ(run(*compile(plan(program), 2), program, {200}, inputs), expected);
}

struct Guarded {
  Faults faults;
  Values y;
};

/// Clouds of two points of five channels. A layer on the points feeds one on the clouds.
Guarded run_guarded(const Values& points, bool never_negative) {
  Builder b;
  // An input that is not finite is another fault, so the network makes its own NaN, of a 7.
  const ValueId input = b.input("points", point_rows, 5);
  const ValueId distance = b.affine(input, 1, -7);
  const ValueId x = b.binary(Binary::multiply, input, b.binary(Binary::divide, distance, distance));
  const ValueId first = int8_linear(b, x, {0, 0, 9, 0, 0}, never_negative);
  b.output("y", int8_linear(b, b.reduce(Reduction::max, first), {1}, true));
  Program program = b.finish();
  program.operations[first].name = "first";

  std::vector<std::int64_t> offset(points.size() / 10);
  for (std::size_t i = 0; i < offset.size(); ++i) offset[i] = 2 * static_cast<std::int64_t>(i + 1);
  Guarded result{{}, Values(offset.size())};
  const float* source = points.data();
  float* target = result.y.data();
  result.faults =
      compile(plan(program), 3)
          ->make_runner()
          ->run({offset.back(), std::ssize(offset), offset.data(), {&source, 1}, {&target, 1}});
  return result;
}

TEST_P(CpuInt8, ReportsTheCloudsPastTheLimitAndSparesTheRest) {
  const std::int64_t late = Group::most_clouds({}) + 50;
  for (const bool never_negative : {false, true}) {
    Values points = noise(10 * (late + 9), 1, 6);
    points[0] = limit;
    points[1] = -limit;
    const Guarded clean = run_guarded(points, never_negative);
    EXPECT_FALSE(clean.faults.overflow);

    points[10 * 3 + 2] = 120;  // Too much for the second layer only.
    points[10 * 47 + 9] = std::nextafter(limit, 2 * limit);
    points[10 * 49] = -2 * limit;
    points[10 * late + 4] = 7;
    Guarded hit = run_guarded(points, never_negative);
    EXPECT_EQ(hit.faults.overflowed_clouds,
              never_negative ? (Sizes{3, 47, late}) : (Sizes{3, 47, 49, late}));
    const Overflow first = hit.faults.overflow.value_or(Overflow{});
    EXPECT_EQ(first.layer, "first");
    EXPECT_EQ(first.cloud, 47);
    for (const std::int64_t cloud : hit.faults.overflowed_clouds) hit.y[cloud] = clean.y[cloud];
    EXPECT_EQ(hit.y, clean.y);
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuInt8, testing::ValuesIn(available_instruction_sets()),
                         [](const auto& test) { return test.param; });

TEST(CpuPrecisions, ListsThoseThatCompile) {
  const NamedInstructionSet unnamed("");
  const std::vector<Precision> listed = precisions();
  EXPECT_EQ(listed.front(), Precision::fp32);
  for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::fp16,
                                    Precision::fp8, Precision::e5m2, Precision::int8}) {
    Program program = one_layer(2, {1, 2}, false);
    program.operations[1].precision = precision;
    if (precision < Precision::fp8) program.operations[1].scales = {};
    const auto build = [&] { compile(plan(program), 1); };
    if (std::ranges::count(listed, precision) == 1) {
      EXPECT_NO_THROW(build());
    } else {
      EXPECT_THAT(build, fails_with(to_string(precision)));
    }
  }
}

TEST(CpuPrecisions, RefusesInt8LayersThatItCannotSumExactly) {
  constexpr int too_many = (1 << 16) + 1;
  EXPECT_THAT([] { compile(plan(one_layer(too_many, Values(too_many), true)), 1); },
              fails_with("65537 inputs"));
  for (const float weight : {-128.F, 0.5F, std::numeric_limits<float>::quiet_NaN()}) {
    EXPECT_THAT(
        [&] {
          compile(plan(one_layer(2, {1, weight}, true)), 1);
        },
        fails_with("not a number of its format"));
  }
}

}  // namespace
}  // namespace pointmill::cpu::test
