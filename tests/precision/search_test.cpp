#include "precision/search.h"

#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/instruction_set.h"
#include "precision/candidates.h"
#include "precision/fixtures.h"
#include "precision/frontier.h"
#include "precision/judge.h"
#include "program/precision.h"
#include "support/files.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

/// Only products on points take time, and those in INT8 this share of it.
StageTimer timer_with(double int8_share) {
  return [=](const Program& program, const Stage& stage) {
    double time = 0;
    for (const ValueId step : stage.steps) {
      if (stage.rows != point_rows) break;
      time += static_cast<double>(multiply_adds(program, program[step])) *
              (program[step].precision == Precision::int8 ? int8_share : 1);
    }
    return time;
  };
}

class Search : public TargetTest {
 protected:
  void SetUp() override {
    TargetTest::SetUp();
    if (IsSkipped()) return;
    if (std::ranges::count(precisions_of(device()), Precision::int8) == 0) {
      GTEST_SKIP() << "the device has no INT8";
    }
  }

  static Device device() { return options().device; }
  static Precision plain() { return default_precision(device()); }

  void take(Program own_program, const std::vector<std::int64_t>& sizes, float scale = 1) {
    program = std::move(own_program);
    calibration = random_samples(program, sizes, 1, scale);
    held_out = random_samples(program, sizes, 2, scale);
  }

  Found search(const std::vector<Pin>& pins = {}) const {
    return search_plan(program, pinned(calibrate(program, calibration), pins), held_out, settings);
  }

  /// Against float64, on the held-out clouds. It must not fall back.
  double error_of(const Found& found) const {
    return relative_error(run_planned({apply_plan(program, found.plan), true}, held_out, device()),
                          run_planned({program}, held_out, {DeviceKind::reference}));
  }

  static std::vector<std::string> nodes_in(const Found& found, Precision precision) {
    std::vector<std::string> nodes;
    for (const PlannedLayer& layer : found.plan) {
      if (layer.precision == precision) nodes.push_back(layer.node);
    }
    return nodes;
  }

  const std::vector<std::int64_t> clouds = std::vector<std::int64_t>(24, 100);
  Program program;
  Samples calibration;
  Samples held_out;
  SearchOptions settings{.engine = {device()}, .points = 64, .clouds = 2, .timer = timer_with(0.5)};
};

Program chain() {
  RandomBuilder b;
  return optimize(b.finish_with({b.dense(b.mlp(b.points(8), {64, 64, 64}), 1)})).program;
}

TEST_P(Search, LowersTheLayersThatTakeTime) {
  take(small_segmenter(), clouds);
  settings.budget.min_agreement = 90;
  const Found found = search();
  EXPECT_THAT(nodes_in(found, Precision::int8),
              testing::IsSupersetOf({"dense2", "dense3", "dense4", "dense5"}));
  for (const LayerReport& layer : found.layers) {
    EXPECT_EQ(layer.reason == "too little of the time", !layer.per_point) << layer.node;
  }
  EXPECT_LT(found.report.microseconds, found.report.plain_microseconds * 0.55);
  EXPECT_NEAR(found.report.fidelity.error.value, error_of(found), 1e-5);
}

TEST_P(Search, KeepsHigherPrecisionWhereLowerIsNoFaster) {
  take(chain(), clouds);
  settings.budget.max_error = 0.5;
  settings.timer = timer_with(0.999);
  const Found found = search();
  EXPECT_THAT(found.plan, Each(Field(&PlannedLayer::precision, plain())));
  EXPECT_EQ(found.plan[1].reason, "no faster in fewer bits");
}

TEST_P(Search, ReturnsToASmallLayerOnceTheLargeOnesAreFast) {
  RandomBuilder b;
  take(optimize(b.finish_with({b.dense(b.mlp(b.points(8), {128, 128, 128, 128, 128}), 4)})).program,
       clouds);
  settings.budget.max_error = 0.5;
  // The last layer has under 1% of the time at first.
  settings.timer = timer_with(0.03);
  const PlannedLayer last = search().plan.back();
  EXPECT_EQ(last.precision, Precision::int8) << last.reason;
}

TEST(Judge, SensitivitiesFoundSideBySideAreThoseFoundOneByOne) {
  const Program program = chain();
  const Samples samples = random_samples(program, {100, 30, 70}, 1, 1);
  const Plan plan = calibrate(program, samples);
  Candidates serial(program, plan, {.device = {DeviceKind::cpu}, .threads = 1});
  Candidates parallel(program, plan, {.device = {DeviceKind::cpu}, .threads = 12});
  Judge one_by_one(serial, samples, {}, false);
  Judge side_by_side(parallel, samples, {}, false);
  std::vector<LayerChange> changes;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    changes.insert(changes.end(), {{layer, Precision::int8}, {layer, Precision::bf16}});
  }
  side_by_side.try_alone(changes);
  for (const auto& [layer, precision] : changes) {
    const double expected = one_by_one.alone(layer, precision).error.value;
    EXPECT_GT(expected, 0);
    EXPECT_NEAR(side_by_side.alone(layer, precision).error.value, expected, expected * 1e-3);
  }
}

TEST(Frontier, TakesMuchMoreHarmOnlyForAClearGain) {
  const auto fastest_with = [](double gain) {
    const Move exact{.changes = {{0, Precision::int8}}, .gain = 0.1, .harm = 1};
    const Move coarse{.changes = {{0, Precision::fp8}}, .gain = gain, .harm = 10};
    return find_frontier({{coarse, exact}}, 0.005).back().changes[0].precision;
  };
  EXPECT_EQ(fastest_with(0.11), Precision::int8);
  EXPECT_EQ(fastest_with(0.13), Precision::fp8);
}

TEST_P(Search, FindsAGainThatOnlyAWholeStageHas) {
  take(chain(), clouds);
  settings.budget.max_error = 0.5;
  settings.timer = [](const Program& staged, const Stage& stage) {
    const auto is_low = [&](ValueId step) { return staged[step].precision == Precision::int8; };
    return std::ranges::count_if(stage.steps, is_low) >= 2 ? 5.0 : 10.0;
  };
  settings.whole_stages = false;
  EXPECT_THAT(nodes_in(search(), Precision::int8), IsEmpty());
  settings.whole_stages = true;
  EXPECT_EQ(nodes_in(search(), Precision::int8).size(), 2);
}

TEST_P(Search, SpendsATightBudgetOnSomeLayersOfARegression) {
  take(chain(), clouds);
  settings.budget.max_error = 1;
  const Found all = search();
  settings.budget.max_error = all.report.fidelity.error.value * 0.8;
  const Found some = search();
  EXPECT_THAT(nodes_in(some, Precision::int8).size(),
              testing::AllOf(testing::Gt(0), testing::Lt(nodes_in(all, Precision::int8).size())));
  EXPECT_LT(error_of(some), *settings.budget.max_error);
  EXPECT_FALSE(some.report.fidelity.agreement);
}

TEST_P(Search, EndsInFp32WhenTheBudgetIsImpossible) {
  take(chain(), clouds);
  settings.budget.max_error = 0;
  EXPECT_THAT(search().plan, Each(Field(&PlannedLayer::precision, Precision::fp32)));
}

TEST_P(Search, KeepsPinsAndSaysIfTheyBreakTheBudget) {
  take(chain(), clouds);
  settings.budget.max_error = 0.5;
  const std::vector<Pin> pins{{"dense2", Precision::fp32}, {"dense4", Precision::int8}};
  for (const bool whole_stages : {false, true}) {
    settings.whole_stages = whole_stages;
    const Found found = search(pins);
    EXPECT_THAT(nodes_in(found, Precision::int8), ElementsAre("dense1", "dense3", "dense4"));
    EXPECT_EQ(found.plan[1].reason, "pinned");
  }
  settings.budget.max_error = 1e-5;
  EXPECT_THAT([&] { search(pins); }, fails_with("break the budget"));
}

TEST_P(Search, GuardsAgainstInputsAtTenTimesTheCalibratedRange) {
  take(chain(), clouds);
  settings.budget.max_error = 0.1;
  const Program planned = apply_plan(program, search({{"dense1", plain()}}).plan);
  EXPECT_THAT(run_planned({planned}, random_samples(program, clouds, 3, 1.5F), device()).notes,
              IsEmpty());
  EXPECT_THAT(run_planned({planned}, random_samples(program, clouds, 3, 5), device()).notes,
              testing::Not(IsEmpty()));
  const Samples large = random_samples(program, {100}, 3, 10);
  const Result result = run_planned({planned}, large, device());
  EXPECT_THAT(result.notes, ElementsAre(HasSubstr("layer 'dense2' is far outside the range")));
  EXPECT_LT(relative_error(result, run_planned({program}, large, {DeviceKind::reference})), 0.1);
  EXPECT_THAT([&] { run_planned({planned, true}, large, device()); }, fails_with("layer 'dense2'"));
}

TEST_P(Search, InputsALittleOutOfRangeAreRightOrReported) {
  RandomBuilder b;
  take(optimize(b.finish_with({b.dense(b.points(32), 32)})).program, clouds);
  settings.budget.max_error = 0.02;
  const Found found = search();
  ASSERT_EQ(found.plan[0].precision, Precision::int8);
  const Program planned = apply_plan(program, found.plan);
  for (const float scale : {1.2F, 1.45F, 1.6F, 2.0F, 2.5F}) {
    const Samples samples = random_samples(program, clouds, 3, scale);
    const Result result = run_planned({planned}, samples, device());
    EXPECT_EQ(result.notes.empty(), scale < 1.5F) << scale;
    EXPECT_LT(relative_error(result, run_planned({program}, samples, {DeviceKind::reference})),
              0.02);
  }
}

TEST_P(Search, FailsACandidateThatOverflowsOnHeldOutData) {
  // The first cloud is not among those that sensitivity is measured on.
  std::vector<std::int64_t> sizes(140, 1000);
  take(chain(), sizes);
  held_out.inputs[0].values[0] = 1000;
  settings.budget.max_error = 1;
  const Found found = search();
  EXPECT_THAT(nodes_in(found, Precision::int8), IsEmpty());
  EXPECT_EQ(found.plan[1].reason, "held-out data leaves the calibrated range");
}

TEST_P(Search, WidensOnlyTheLayerThatReadsCoordinatesOf1e5) {
  for (const float origin : {1e5F, 3e4F}) {  // Too large for FP16, and too coarse in it.
    RandomBuilder b;
    const ValueId points = b.points(8);
    const std::vector<float> weights = b.numbers(64 * 8, -1, 1);
    std::vector<float> bias(64);
    for (std::size_t i = 0; i < weights.size(); ++i) bias[i / 8] -= weights[i] * origin;
    b.set_name("first");
    const ValueId hidden = b.unary(Unary::relu, b.linear(points, weights, bias));
    take(b.finish_with({b.dense(b.mlp(hidden, {64}), 4)}), clouds, 20);
    for (Samples* samples : {&calibration, &held_out}) {
      for (float& value : samples->inputs[0].values) value += origin;
    }
    settings.budget.max_error = 0.03;
    const Found found = search();
    EXPECT_THAT(nodes_in(found, Precision::fp32), ElementsAre("first")) << origin;
    EXPECT_LT(error_of(found), 0.03);
  }
}

TEST(SearchFromBf16, WidensTheCoarsestLayerFirst) {
  // A CPU that lacks BF16 emulates it on a set that is named.
  const ScopedVariable named("POINTMILL_CPU_ISA", cpu::available_instruction_sets().front());
  RandomBuilder b;
  const ValueId hidden = b.unary(Unary::relu, b.dense(b.points(8), 32));
  // The second layer reads values that are far from 0, and takes that off again.
  const std::vector<float> weights = b.numbers(32 * 32, -1, 1);
  std::vector<float> bias(32);
  for (std::size_t i = 0; i < weights.size(); ++i) bias[i / 32] -= weights[i] * 100;
  b.set_name("coarse");
  const Program program =
      b.finish_with({b.dense(b.linear(b.affine(hidden, 1, 100), weights, bias), 4)});
  const Samples samples = random_samples(program, std::vector<std::int64_t>(12, 50), 1);
  const auto precisions_within = [&](double error) {
    const SearchOptions options{.engine = {{DeviceKind::cpu}, Precision::bf16},
                                .budget = {.max_error = error},
                                .timer = timer_with(1)};
    std::vector<Precision> found;
    for (const PlannedLayer& layer :
         search_plan(program, calibrate(program, samples), samples, options).plan) {
      found.push_back(layer.precision);
    }
    return found;
  };
  EXPECT_THAT(precisions_within(0.02),
              ElementsAre(Precision::bf16, Precision::fp32, Precision::bf16));
  EXPECT_THAT(precisions_within(0), Each(Precision::fp32));
}

TEST_P(Search, HoldsSumsOver70000Points) {
  RandomBuilder b;
  const ValueId sum = b.reduce(Reduction::sum, b.affine(b.mlp(b.points(4), {16, 16}), 1, 1));
  take(b.finish_with({b.dense(sum, 3)}), {70'000});
  const Found found = search();
  EXPECT_EQ(found.report.budget.max_error, 0.01);
  EXPECT_THAT(found.plan.back().precision, testing::AnyOf(Precision::fp32, Precision::tf32));
  EXPECT_THAT(nodes_in(found, Precision::int8), Contains("dense2"));
  EXPECT_LT(error_of(found), 0.01);
}

TEST_P(Search, TakesATNetThatHasDecayedTo9eMinus41) {
  RandomBuilder b;
  const ValueId x = b.mlp(b.points(4), {16});
  const ValueId decayed = b.unary(Unary::relu, b.linear(x, std::vector(16 * 64, 9e-41F)));
  std::vector<float> identity(16 * 16);
  for (int i = 0; i < 16; ++i) identity[i * 17] = 1;
  const ValueId matrix =
      b.linear(b.reduce(Reduction::max, decayed), std::vector(64 * 256, 9e-41F), identity);
  const Program written = b.finish_with({b.dense(b.mlp(b.transform(x, matrix), {64}), 4)});
  settings.budget.max_error = 0.03;
  for (const Program& form : {written, optimize(written).program}) {
    take(form, clouds);
    const Found found = search();
    EXPECT_THAT(nodes_in(found, Precision::int8), testing::Not(IsEmpty()));
    EXPECT_LT(error_of(found), 0.03);
  }
}

std::vector<Target> plain_targets() {
  std::vector<Target> chosen = targets();
  std::erase_if(chosen, [](const Target& target) {
    return target.options.precision != default_precision(target.options.device);
  });
  return chosen;
}

INSTANTIATE_TEST_SUITE_P(On, Search, testing::ValuesIn(plain_targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace pointmill::test
