#include "program/simulate.h"

#include <gmock/gmock.h>

#include <cmath>

#include "backend/cuda/cuda.h"
#include "program/precision.h"
#include "support/batches.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

constexpr int depth = 37;
constexpr int width = 5;

std::vector<float> run_on(DeviceKind kind, const Program& program, const OwnedBatch& batch) {
  return run(program, batch, {.device = {kind}, .skipped_passes = {"all"}}).outputs[0];
}

Program one_linear(Precision precision) {
  RandomBuilder builder;
  Program program = builder.finish_with({builder.linear(
      builder.points(depth), builder.numbers(std::size_t{depth} * width, -100, 100))});
  program.operations[1].precision = precision;
  return program;
}

std::vector<float> product(const Program& program, const OwnedBatch& batch,
                           const QuantizeOptions& how) {
  const Quantized x = quantize({{batch.offset.back(), depth}, batch.inputs[0]}, how);
  return multiply(x, quantize({{width, depth}, program[1].weights.copy()}, how)).values;
}

void expect_on_hosts(const Program& program, const OwnedBatch& batch,
                     const std::vector<float>& expected) {
  for (const DeviceKind kind : {DeviceKind::reference, DeviceKind::cpu}) {
    EXPECT_LT(relative_error(run_on(kind, program, batch), expected), 1e-6);
  }
}

TEST(Simulate, WideFormatsRoundBothOperands) {
  for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::fp16}) {
    const Program program = one_linear(precision);
    const OwnedBatch batch = random_batch(program, {100, 3});
    expect_on_hosts(simulated(program), batch,
                    product(program, batch, {format_of(precision), Scaling::none}));
  }
}

TEST(Simulate, EightBitsAreWhatTheReferenceComputes) {
  for (const Precision precision : {Precision::fp8, Precision::e5m2, Precision::int8}) {
    for (const bool never_negative : {false, true}) {
      Program program = one_linear(precision);
      Operation& linear = program.operations[1];
      const Quantized weights = quantize({{width, depth}, linear.weights.copy()},
                                         {format_of(precision), Scaling::channel});
      linear.weights = dequantize({{format_of(precision), Scaling::none}, weights.codes}).values;
      linear.scales = weights.scales;
      linear.never_negative = never_negative;
      linear.input_limit = 600;
      OwnedBatch batch = random_batch(program, {100, 3});
      for (float& value : batch.inputs[0]) value *= 600;
      expect_on_hosts(simulated(program), batch, run_on(DeviceKind::reference, program, batch));
    }
  }
}

TEST(Simulate, BlocksAreThoseOfThePublicProduct) {
  for (const QuantizeOptions& how : {mxfp8, nvfp4}) {
    const Program program = one_linear(Precision::automatic);
    const OwnedBatch batch = random_batch(program, {100, 3});
    Builder builder;
    builder.append(program[0]);
    builder.output("y", append_in_blocks(builder, program[1], how, finite_range(batch.inputs[0])));
    expect_on_hosts(builder.finish(), batch, product(program, batch, how));
  }
}

TEST(Simulate, ATransformRoundsItsMatrix) {
  Builder builder;
  const ValueId x = builder.input("x", point_rows, 1);
  builder.output("y", builder.transform(x, builder.reduce(Reduction::max, x)));
  expect_on_hosts(simulated(with_precision(builder.finish(), Precision::bf16)),
                  {{"x"}, {{257, 3}}, {2}}, {256 * 256, 3 * 256});
}

TEST(Simulate, AnOverflowIsNaN) {
  const Program program = simulated(one_linear(Precision::fp16));
  OwnedBatch batch = random_batch(program, {1, 1});
  batch.inputs[0][0] = -70000;
  const std::vector<float> y = run_on(DeviceKind::cpu, program, batch);
  EXPECT_TRUE(std::isnan(y.front()));
  EXPECT_TRUE(std::isfinite(y.back()));
}

TEST(Simulate, AGpuRefusesIt) {
  EXPECT_THAT([] { cuda::plan(simulated(one_linear(Precision::bf16)), 0); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("run it on the CPU")));
}

}  // namespace
}  // namespace pointmill::test
