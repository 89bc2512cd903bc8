#include <atomic>
#include <cmath>
#include <thread>

#include "api/places.h"
#include "engine/build.h"
#include "pointmill/interrupt.h"
#include "pointmill/number_format.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

class TensorCalls : public PlacedTest {
 protected:
  void SetUp() override {
    PlacedTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    engine = build_engine(program, options());
    channels = engine->inputs()[0].channels;
    // Every format holds eighths.
    for (float& value : batch.inputs[0]) value = std::round(value * 8) / 8;
    expected = Context(*engine).run(batch.view()).outputs[0];
  }

  TensorBatch tensors() const {
    return {placed(view_of(batch.inputs[0], {points, channels})), placed(view_of(batch.offset))};
  }

  std::vector<TensorView> room_for(const TensorBatch& given) const {
    std::vector<TensorView> outputs(engine->outputs().size());
    outputs[0] = allocate(place(), output_shape(*engine, given), NumberType::float32);
    return outputs;
  }

  std::vector<float> results(const TensorBatch& given) const {
    const std::vector<TensorView> outputs = room_for(given);
    Context(*engine).run(given, outputs);
    return values_of<float>(outputs[0]);
  }

  static constexpr std::int64_t points = 300;
  Program program = network("segmenter");
  OwnedBatch batch = random_batch(program, {100, 0, 170, 30});
  std::optional<Engine> engine;
  std::int64_t channels = 0;
  std::vector<float> expected;
};

TEST_P(TensorCalls, EveryTypeGivesTheBytesOfFloat32) {
  TensorBatch given = tensors();
  EXPECT_TRUE(same_bytes(results(given), expected));
  const std::vector<double> wide(batch.inputs[0].begin(), batch.inputs[0].end());
  const std::vector<std::int32_t> narrow(batch.offset.begin(), batch.offset.end());
  given = {placed(view_of(wide, {points, channels})), placed(view_of(narrow))};
  EXPECT_TRUE(same_bytes(results(given), expected));
  using enum NumberType;
  for (const auto& [type, format] :
       {std::pair{float16, NumberFormat::fp16}, std::pair{bfloat16, NumberFormat::bf16},
        std::pair{float8_e4m3fn, NumberFormat::e4m3fn}, std::pair{float8_e5m2, NumberFormat::e5m2},
        std::pair{float8_e4m3fnuz, NumberFormat::e4m3fnuz},
        std::pair{float8_e5m2fnuz, NumberFormat::e5m2fnuz}}) {
    std::vector<std::uint8_t> bytes;
    for (const float value : batch.inputs[0]) {
      const std::uint32_t code = encode(format, value);
      for (int byte = 0; byte < size_of(type); ++byte) bytes.push_back(code >> (8 * byte));
    }
    given.points = placed({bytes.data(), type, {points, channels}});
    EXPECT_TRUE(same_bytes(results(given), expected)) << to_string(type);
  }
}

TEST_P(TensorCalls, StridedInputsAndOutputsLeaveTheirGapsAlone) {
  std::vector<float> columns(points * channels);
  for (std::int64_t index = 0; index < points * channels; ++index) {
    columns[index % channels * points + index / channels] = batch.inputs[0][index];
  }
  TensorBatch given = tensors();
  given.points = placed(view_of(columns, {points, channels}));
  given.points.strides = {4, 4 * points};
  std::vector<TensorView> outputs = room_for(given);
  const Extents shape = outputs[0].shape;
  const std::vector<float> marks(shape[0] * (shape[1] + 1), 7);
  const TensorView wider = placed(view_of(marks));
  outputs[0] = {wider.data, NumberType::float32, shape, {4 * (shape[1] + 1), 4}, place()};
  Context(*engine).run(given, outputs);
  EXPECT_TRUE(same_bytes(values_of<float>(outputs[0]), expected));
  EXPECT_EQ(std::ranges::count(values_of<float>(wider), 7.0F), shape[0]);
}

TEST_P(TensorCalls, CloudsOfOneSizeNeedNoOffset) {
  batch.offset = {100, 200, 300};
  const TensorBatch stacked{placed(view_of(batch.inputs[0], {3, 100, channels}))};
  EXPECT_TRUE(same_bytes(results(stacked), Context(*engine).run(batch.view()).outputs[0]));
}

TEST_P(TensorCalls, AnOffsetOnTheHostMayChangeBetweenCalls) {
  Context context(*engine);
  TensorBatch given = tensors();
  given.offset = view_of(batch.offset);
  const std::vector<TensorView> outputs = room_for(given);
  for (const std::int64_t first : {100, 100, 40}) {
    batch.offset[0] = first;
    context.run(given, outputs);
    EXPECT_TRUE(same_bytes(values_of<float>(outputs[0]), context.run(batch.view()).outputs[0]));
  }
}

TEST_P(TensorCalls, EnqueuedCallsAreCheckedBeforeARun) {
  Context context(*engine);
  const TensorBatch given = tensors();
  const std::vector<TensorView> outputs = room_for(given);
  context.enqueue(given, outputs);
  EXPECT_THAT([&] { context.run(given, outputs); }, fails_with("check them"));
  EXPECT_THAT(context.check(), testing::IsEmpty());
  EXPECT_TRUE(same_bytes(values_of<float>(outputs[0]), expected));
}

TEST_P(TensorCalls, WrongShapesAndOffsetsAreNamed) {
  TensorBatch given = tensors();
  given.points.shape = {channels, points};
  EXPECT_THAT([&] { results(given); }, fails_with("swap the last two axes"));
  batch.offset.back() = points - 1;
  EXPECT_THAT([&] { results(tensors()); }, fails_with("offset"));
}

TEST_P(TensorCalls, OneEngineServesManyThreads) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(6);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int call = 0; call < 3; ++call) right += same_bytes(results(tensors()), expected);
      });
    }
  }
  EXPECT_EQ(right, 18);
}

INSTANTIATE_FOR_PLACES(TensorCalls);

TEST(Interrupts, CancelACallAndLeaveItsContextUsable) {
  struct Cancelled {};
  const Program program = network("segmenter");
  const OwnedBatch batch = random_batch(program, {3000, 2000});
  for (const int threads : {1, 2}) {
    Context context(build_engine(program, {.device = {DeviceKind::cpu}, .threads = threads}));
    const Result before = context.run(batch.view());
    const auto run_until_cancelled = [&] {
      const InterruptScope scope([] { throw Cancelled(); });
      for (int call = 0; call < 100000; ++call) context.run(batch.view());
    };
    EXPECT_THROW(run_until_cancelled(), Cancelled);
    EXPECT_EQ(context.run(batch.view()).outputs, before.outputs);
  }
}

}  // namespace
}  // namespace pointmill::test
