// 8-bit layers on a GPU, alone and among wider ones, against the reference.

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cuda/cuda.h"
#include "base/arithmetic.h"
#include "engine/build.h"
#include "program/precision.h"
#include "support/exact_networks.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using enum Precision;

Engine on(DeviceKind kind, const Program& program, bool forced = true) {
  return compile_engine({program, forced}, {{kind}});
}

Result run_on(DeviceKind kind, const Program& program, const OwnedBatch& batch) {
  return Context(on(kind, program)).run(batch.view());
}

class Mixed : public TargetTest {
 protected:
  static bool has(Precision precision) {
    return std::ranges::count(cuda::precisions(0), precision) > 0;
  }

  static void expect_exact(const std::vector<Precision>& precisions) {
    if (!std::ranges::all_of(precisions, has)) GTEST_SKIP() << "this card has no FP8";
    int index = 0;
    for (const Program& program : exact_networks(precisions)) {
      Context context(on(DeviceKind::cuda, program));
      for (const std::vector<std::int64_t>& sizes :
           {std::vector<std::int64_t>{150}, {31, 0, 1, 65, 2, 3, 4, 5, 6, 40}}) {
        const OwnedBatch batch = whole_batch(program, sizes);
        const Result expected = run_on(DeviceKind::reference, program, batch);
        EXPECT_EQ(relative_error(context.run(batch.view()), expected), 0)
            << "network " << index << ", " << sizes.size() << " clouds";
      }
      ++index;
    }
  }
};

TEST_P(Mixed, Int8) { expect_exact({int8}); }
TEST_P(Mixed, E4m3) { expect_exact({fp8}); }
TEST_P(Mixed, E5m2) { expect_exact({e5m2}); }
TEST_P(Mixed, Int8Among16Bits) { expect_exact({fp16, int8, bf16}); }
TEST_P(Mixed, Int8Among32Bits) { expect_exact({int8, fp32, fp16, tf32}); }
TEST_P(Mixed, Fp8AmongOthers) { expect_exact({tf32, fp8, int8, e5m2, fp16}); }

// One 8-bit layer, on points, before a max or on clouds.
Program lone_layer(const std::string& place, Precision precision, bool never_negative,
                   std::vector<float> weights, int depth, float limit) {
  RandomBuilder b;
  const ValueId points = b.points(depth);
  const ValueId x = place == "clouds" ? b.reduce(Reduction::max, points) : points;
  const int channels = static_cast<int>(weights.size()) / depth;
  Operation linear{OpKind::linear, "narrow", b[x].rows, channels, {x}, std::move(weights)};
  linear.precision = precision;
  linear.scales = std::vector(channels, 0.25F);
  linear.never_negative = never_negative;
  linear.input_limit = limit;
  const ValueId y = b.append(linear);
  return b.finish_with({place == "pool" ? b.reduce(Reduction::max, y) : y});
}

std::vector<float> identity(int size) {
  std::vector<float> weights(static_cast<std::size_t>(size) * size);
  for (int i = 0; i < size; ++i) weights[i * size + i] = 1;
  return weights;
}

TEST_P(Mixed, EveryInputRoundsAndSaturatesAsTheFormatSays) {
  for (const Precision precision : {int8, fp8, e5m2}) {
    if (!has(precision)) continue;
    // Every code, every tie and its neighbours, and numbers that are too large.
    std::vector<float> values{300, -300, 1e5F, -1e5F};
    const NumberFormat format = format_of(precision);
    for (std::uint32_t code = 0; code < 255; ++code) {
      const float tie = (decode(format, code) + decode(format, code + 1)) / 2;
      if (!std::isfinite(tie)) continue;
      values.insert(values.end(), {decode(format, code), tie, tie + 128, std::nextafter(tie, 1e9F),
                                   std::nextafter(tie, -1e9F)});
    }
    values.resize(round_up<std::size_t>(values.size(), 64));
    OwnedBatch batch{{"points"}, {values}, {}};
    for (std::int64_t end = 1; end <= std::ssize(values) / 64; ++end) batch.offset.push_back(end);
    for (const char* place : {"points", "pool", "clouds"}) {
      for (const bool never_negative : {false, true}) {
        const Program program =
            lone_layer(place, precision, never_negative, identity(64), 64, 1e6F);
        EXPECT_EQ(run_on(DeviceKind::cuda, program, batch).outputs,
                  run_on(DeviceKind::reference, program, batch).outputs)
            << to_string(precision) << ' ' << place << ' ' << never_negative;
      }
    }
  }
}

TEST_P(Mixed, AnyMaxWithZeroMayComeBeforeAnUnsignedInput) {
  RandomBuilder b;
  std::vector<ValueId> outputs;
  const ValueId points = b.points(16);
  for (const ValueId x : {points, b.reduce(Reduction::max, points)}) {
    const ValueId shared = b.unary(Unary::relu, x);
    for (const ValueId input : {shared, shared, b.unary(Unary::relu, b.unary(Unary::relu, x)),
                                b.unary(Unary::clip, x, 0, 6)}) {
      Operation linear = lone_layer("points", int8, true, identity(16), 16, 100).operations.back();
      linear.operands = {input};
      linear.rows = b[x].rows;
      outputs.push_back(b.append(linear));
    }
  }
  const Program program = b.finish_with(outputs);
  const OwnedBatch batch = whole_batch(program, {70, 1});
  EXPECT_TRUE(run_on(DeviceKind::cuda, program, batch).outputs ==
              run_on(DeviceKind::reference, program, batch).outputs);
}

TEST_P(Mixed, Int8SumsAreExactAtTheEndsOfTheRange) {
  RandomBuilder random;
  std::vector<float> weights = random.numbers(200UL * 70, -127, 127);
  for (float& weight : weights) weight = std::round(weight);
  std::fill_n(weights.begin(), 200, -127.0F);
  for (const char* place : {"points", "pool", "clouds"}) {
    const Program program = lone_layer(place, int8, true, weights, 200, 1000);
    OwnedBatch batch = random_batch(program, {1, 100, 700});
    for (float& value : batch.inputs[0]) value *= 300;
    std::fill_n(batch.inputs[0].begin(), 200, 255.0F);
    const Result result = run_on(DeviceKind::cuda, program, batch);
    EXPECT_EQ(result.outputs[0][0], -127 * 255 * 200 * 0.25F);
    EXPECT_TRUE(result.outputs == run_on(DeviceKind::reference, program, batch).outputs) << place;
  }
}

TEST_P(Mixed, InputPastTheLimitIsAnErrorOrRunsWiderInItsCloudAlone) {
  for (const char* place : {"points", "pool", "clouds"}) {
    for (const bool never_negative : {false, true}) {
      SCOPED_TRACE(testing::Message() << place << ' ' << never_negative);
      const Program program = lone_layer(place, int8, never_negative, identity(64), 64, 500);
      const OwnedBatch ordinary = random_batch(program, {70, 1, 5});
      OwnedBatch batch = ordinary;
      float& value = batch.inputs[0][64 * 70 + 37];
      value = 500;
      Context forced(on(DeviceKind::cuda, program));
      const Result within = forced.run(batch.view());
      value = never_negative ? 504 : -504;
      EXPECT_THAT([&] { forced.run(batch.view()); },
                  fails_with("layer 'narrow' is far outside the range that int8 was calibrated "
                             "for, or not finite, in cloud 1"));

      Result result = Context(on(DeviceKind::cuda, program, false)).run(batch.view());
      EXPECT_THAT(result.notes, testing::ElementsAre(testing::HasSubstr("cloud 1 ran in fp16")));
      const int row = std::string(place) == "points" ? 70 : 1;
      EXPECT_EQ(result.outputs[0][64 * row + 37], value / 4);
      std::copy_n(&within.outputs[0][64UL * row], 64, &result.outputs[0][64UL * row]);
      EXPECT_TRUE(result.outputs == within.outputs);

      value = std::numeric_limits<float>::quiet_NaN();
      EXPECT_EQ(forced.run(batch.view()).warnings.size(), 1);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Mixed, testing::Values(Target{"cuda", {{DeviceKind::cuda}}, 0}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace pointmill::test
