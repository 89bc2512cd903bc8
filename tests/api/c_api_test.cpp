#include <cmath>

#include "api/places.h"
#include "engine/build.h"
#include "pointmill/pointmill.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using testing::HasSubstr;

class CApi : public PlacedTest {
 protected:
  void SetUp() override {
    PlacedTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    RandomBuilder builder;
    const Program program = builder.finish_with({builder.mlp(builder.points(3), {16, 2})});
    const Engine built = build_engine(program, options());
    built.save(folder / "model.engine");
    given = random_batch(program, {20, 30});
    expected = Context(built).run(given.view()).outputs[0];
    ASSERT_EQ(pointmill_engine_load((folder / "model.engine").c_str(), to_string(place()).c_str(),
                                    nullptr, 1, &engine),
              POINTMILL_OK);
    ASSERT_EQ(pointmill_context_create(engine, &context), POINTMILL_OK);
  }

  void TearDown() override {
    pointmill_engine_free(engine);
    pointmill_context_free(context);
  }

  /// On the device, with a gap after each row of the points.
  pointmill_status call(decltype(pointmill_run) function) {
    std::vector<double> rows(50 * 4, NAN);
    for (int index = 0; index < 150; ++index)
      rows[index / 3 * 4 + index % 3] = given.inputs[0][index];
    held = {placed(view_of(rows)), placed(view_of(given.offset)),
            allocate(place(), {100}, NumberType::float32)};
    const pointmill_matrix points{held[0].data, 50, 3, 32, POINTMILL_FLOAT64, POINTMILL_DEVICE};
    const pointmill_matrix offset{held[1].data, 2, 1, 0, POINTMILL_INT64, POINTMILL_DEVICE};
    const pointmill_matrix scores{held[2].data, 50, 2, 0, POINTMILL_FLOAT32, POINTMILL_DEVICE};
    const pointmill_batch batch{&points, 1, &offset, &scores, 1};
    return function(context, &batch, nullptr);
  }

  ScratchFolder folder;
  OwnedBatch given;
  std::vector<float> expected;
  std::vector<TensorView> held;
  pointmill_engine* engine = nullptr;
  pointmill_context* context = nullptr;
};

TEST_P(CApi, RunsAndEnqueuesStridedDeviceMemory) {
  ASSERT_EQ(call(pointmill_run), POINTMILL_OK) << pointmill_message();
  EXPECT_STREQ(pointmill_message(), "");
  EXPECT_TRUE(same_bytes(values_of<float>(held[2]), expected));
  ASSERT_EQ(pointmill_context_reserve(context, 50, 2), POINTMILL_OK);
  ASSERT_EQ(call(pointmill_enqueue), POINTMILL_OK) << pointmill_message();
  ASSERT_EQ(pointmill_check(context, nullptr), POINTMILL_OK);
  EXPECT_TRUE(same_bytes(values_of<float>(held[2]), expected));
  EXPECT_EQ(pointmill_engine_gpu(engine), is_gpu(place()) ? 0 : -1);
}

TEST_P(CApi, FaultsBecomeAStatusAndAMessage) {
  given.inputs[0][0] = NAN;
  EXPECT_EQ(call(pointmill_run), POINTMILL_OK);
  EXPECT_THAT(pointmill_message(), HasSubstr("NaN"));
  given.offset[1] = 49;
  EXPECT_EQ(call(pointmill_run), POINTMILL_ERROR);
  EXPECT_THAT(pointmill_message(), HasSubstr("offset"));
  EXPECT_EQ(pointmill_run(context, nullptr, nullptr), POINTMILL_ERROR);
  EXPECT_EQ(pointmill_run(nullptr, nullptr, nullptr), POINTMILL_ERROR);
  pointmill_port port{};
  EXPECT_EQ(pointmill_engine_output(engine, 1, &port), POINTMILL_ERROR);
  pointmill_engine* missing = engine;
  EXPECT_EQ(pointmill_engine_load("missing.onnx", nullptr, nullptr, 0, &missing), POINTMILL_ERROR);
  EXPECT_EQ(missing, nullptr);
  EXPECT_THAT(pointmill_message(), HasSubstr("missing.onnx"));
}

INSTANTIATE_FOR_PLACES(CApi);

}  // namespace
}  // namespace pointmill::test
