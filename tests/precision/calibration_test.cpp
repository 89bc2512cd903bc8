#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "precision/fixtures.h"
#include "program/precision.h"
#include "program/simulate.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::Each;
using testing::Gt;
using testing::Lt;

constexpr Device cpu{DeviceKind::cpu};

Result simulate(const Program& planned, const Samples& samples) {
  return run_planned({simulated(planned)}, samples, cpu);
}

double error_of(const Program& program, const Plan& plan, const Samples& samples,
                const Quantization& options = {}) {
  return relative_error(simulate(apply_plan(program, plan, options), samples),
                        run_planned({program}, samples, cpu));
}

std::ptrdiff_t count_of(const Program& program, OpKind kind) {
  return std::ranges::count(program.operations, kind, &Operation::kind);
}

Histogram histogram_of(const std::vector<float>& magnitudes) {
  Histogram histogram;
  for (const float magnitude : magnitudes) {
    histogram.reach(magnitude);
    histogram.add(magnitude);
  }
  return histogram;
}

TEST(Ranges, EachMethodTreatsAnOutlierInItsOwnWay) {
  std::mt19937 random(1);
  std::exponential_distribution<float> tail;
  std::vector<float> values(200'000);
  std::ranges::generate(values, [&] { return tail(random); });
  values[7] = 100;
  const Histogram seen = histogram_of(values);
  using enum CalibrationMethod;
  EXPECT_EQ(choose_range(seen, max, NumberFormat::int8), 100);
  // The exact percentile is ln(10000), and a bin is a sixteenth of an octave.
  EXPECT_NEAR(choose_range(seen, percentile, NumberFormat::int8), std::log(1e4), 0.7);
  EXPECT_THAT(choose_range(seen, entropy, NumberFormat::int8), AllOf(Gt(6), Lt(20)));

  const auto squared_error = [&](float range) {
    double sum = 0;
    for (const float value : values) {
      sum += std::pow(std::min(std::round(value / range * 127), 127.0F) * range / 127 - value, 2);
    }
    return sum;
  };
  const float best = choose_range(seen, mse, NumberFormat::int8);
  for (const float other : {best * 0.8F, best * 1.25F, 100.0F}) {
    EXPECT_LT(squared_error(best), squared_error(other)) << best << " " << other;
  }
  EXPECT_GT(choose_range(seen, mse, NumberFormat::e4m3fn), 90) << "floats gain nothing by clipping";
}

TEST(Ranges, AreFiniteForDegenerateChannels) {
  for (const char* name : {"max", "percentile", "mse", "entropy"}) {
    const CalibrationMethod method = parse_calibration_method(name);
    EXPECT_EQ(choose_range(histogram_of({0, 0}), method, NumberFormat::int8), 0);
    for (const float value : {9e-41F, 1.0F, 3.4e38F}) {
      EXPECT_THAT(choose_range(histogram_of({value, value}), method, NumberFormat::int8),
                  AllOf(Gt(value / 2), testing::Le(value)))
          << name;
    }
  }
}

TEST(Statistics, MatchDirectSumsAtAnyThreadCount) {
  RandomBuilder b;
  const Program program = b.finish_with({b.dense(b.unary(Unary::relu, b.points(20)), 3)});
  const Samples samples = random_samples(program, {5000, 1, 3000}, 1, 5);
  const auto x = [&](int row, int channel) -> double {
    return std::max(samples.inputs[0].values[row * 20 + channel], 0.0F);
  };
  double largest = 0;
  double sum = 0;
  double other_sum = 0;
  double products = 0;
  for (int row = 0; row < 8001; ++row) {
    largest = std::max(largest, x(row, 17));
    sum += x(row, 17) / 8001;
    other_sum += x(row, 2) / 8001;
    products += x(row, 17) * x(row, 2) / 8001;
  }
  const Statistics found = gather_statistics(program, samples, 3);
  EXPECT_EQ(found[0].histograms[17].largest(), largest);
  EXPECT_NEAR(found[0].mean[17], sum, 1e-9);
  EXPECT_NEAR(found[0].covariance[2 * 20 + 17], products - sum * other_sum, 1e-9);
  EXPECT_EQ(plan_to_json(calibrated_plan(program, found), true),
            plan_to_json(calibrate(program, samples), true));
}

TEST(Apply, FoldsScalesIntoWhatMakesAnInput) {
  const Program program = small_segmenter();
  const Samples samples = random_samples(program, std::vector<std::int64_t>(40, 50), 1);
  const Plan plan = calibrate(program, samples);
  const auto added_steps = [&](const std::vector<Pin>& pins) {
    return apply_plan(program, pinned(plan, pins)).size() - program.size();
  };
  // Through a ReLU, a sum and a broadcast, and from 8 bits to 8 bits.
  EXPECT_EQ(
      added_steps(
          {{"dense2", Precision::int8}, {"dense5", Precision::fp8}, {"dense6", Precision::int8}}),
      0);
  // The points have no maker, and two layers read the local features. The pool folds.
  EXPECT_EQ(added_steps({{"*", Precision::int8}}), 3);

  const Program planned = apply_plan(program, pinned(plan, {{"*", Precision::fp8}}));
  for (const ValueId product : products_of(planned)) {
    EXPECT_EQ(planned[product].never_negative, planned[product].name != "dense1");
    const bool is_term = planned[product].name == "dense4" && planned[product].rows == point_rows;
    EXPECT_EQ(planned[product].bias.empty(), is_term) << planned[product].name;
  }
}

TEST(Statistics, OfEachLayerAreItsOwnAfterAnEarlierOutput) {
  RandomBuilder b;
  const ValueId x = b.points(3);
  const ValueId first_head = b.dense(x, 2);
  const ValueId tenfold = b.affine(x, 10, 0);
  const ValueId hundredfold = b.affine(x, 100, 0);
  const ValueId second_head = b.dense(tenfold, 2);
  const Program program = b.finish_with({first_head, second_head, b.dense(hundredfold, 2)});
  const Plan plan = calibrate(program, random_samples(program, {500}, 1));
  for (const auto& [layer, range] : {std::pair(0, 1.0F), {1, 10.0F}, {2, 100.0F}}) {
    const auto near = testing::FloatNear(range, range / 10);
    EXPECT_THAT(plan[layer].calibration.range, testing::ElementsAre(near, near, near));
  }
}

// With weights that are exact and an input that is not rounded, only a wrong fold could show.
TEST(Apply, KeepsTheMeaningOfAnyGraph) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const Program written = random_network(seed);
    const Program program = seed % 2 == 0 ? written : optimize(written).program;
    if (program.inputs.size() > 1) continue;
    const Samples samples = random_samples(program, {9, 30, 17, 5}, seed);
    Plan plan = calibrate(program, samples);
    for (PlannedLayer& layer : plan)
      layer.precision = layer.is_linear ? Precision::int8 : Precision::fp32;
    Program planned = apply_plan(program, plan);
    for (Operation& operation : planned.operations) {
      if (is_product(operation)) operation = widened(operation, Precision::fp32);
    }
    // Weights of 8 bits are off by 2^-8 of their row's largest, in a few layers.
    EXPECT_LT(
        relative_error(run_planned({planned}, samples, cpu), run_planned({program}, samples, cpu)),
        0.05)
        << seed;
  }
}

TEST(Apply, DoesNotFoldAnFp16LayerOutOfRange) {
  RandomBuilder b;
  const ValueId tiny = b.affine(b.points(8), 1e-4F, 0);
  const ValueId hidden = b.unary(Unary::relu, b.linear(tiny, b.numbers(64, -1, 1)));
  const Program program = b.finish_with({b.dense(hidden, 4)});
  Plan plan = calibrate(program, random_samples(program, {200}, 1));
  plan[1].precision = Precision::int8;
  for (const Precision first : {Precision::fp16, Precision::fp32}) {
    plan[0].precision = first;
    EXPECT_EQ(count_of(apply_plan(program, plan), OpKind::affine),
              first == Precision::fp16 ? 2 : 1);
  }
}

TEST(Apply, EachRefinementLowersTheError) {
  // Few inputs make many hidden channels vary together, on scales far apart.
  RandomBuilder b;
  std::vector<float> scales(96);
  for (int channel = 0; channel < 96; ++channel) scales[channel] = channel % 8 == 0 ? 30 : 1;
  const ValueId hidden = b.affine(b.mlp(b.points(3), {96}), scales, std::vector<float>(96));
  std::vector<float> weights = b.numbers(96 * 32, -1, 1);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= (i < 96 ? 9 : 1) / scales[i % 96];
  b.set_name("last");
  const Program program = b.finish_with({b.linear(hidden, weights)});
  const Samples samples = random_samples(program, {2000}, 1);
  const Samples unseen = random_samples(program, {1000}, 2, 0.95F);
  const std::vector<Pin> pins{{"last", Precision::int8}};
  const Plan plan = pinned(calibrate(program, samples), pins);
  const std::vector errors{
      error_of(program, pinned(calibrate(program, samples, {.equalize = false}), pins), unseen,
               {false, false, false}),
      error_of(program, plan, unseen, {false, false, false}),
      error_of(program, plan, unseen, {true, false, false}),
      error_of(program, plan, unseen, {true, true, false}), error_of(program, plan, unseen)};
  for (std::size_t i = 1; i < errors.size(); ++i) EXPECT_LT(errors[i], errors[i - 1] * 0.9) << i;
}

TEST(Apply, GivesFinitePositiveScalesToDeadChannelsZeroRowsAndSubnormalWeights) {
  RandomBuilder b;
  std::vector<float> first = b.numbers(16 * 4, -1, 1);
  std::fill_n(first.begin(), 4, 0.0F);
  std::fill_n(first.begin() + 4, 4, 9e-41F);
  const ValueId hidden = b.unary(Unary::relu, b.linear(b.points(4), first));
  const ValueId decayed = b.linear(hidden, std::vector(16 * 16, 9e-41F));
  const ValueId dead = b.unary(Unary::relu, b.affine(decayed, 1, -1));
  const Program program = b.finish_with(
      {b.binary(Binary::add, b.binary(Binary::add, b.dense(hidden, 3), b.dense(dead, 3)),
                b.dense(decayed, 3))});
  const Samples samples = random_samples(program, {1500}, 1);
  for (const Precision precision : {Precision::int8, Precision::fp8, Precision::e5m2}) {
    const Plan plan = pinned(calibrate(program, samples), {{"*", precision}});
    const Program planned = apply_plan(program, plan);
    for (const ValueId product : products_of(planned)) {
      EXPECT_THAT(planned[product].scales.copy(), Each(AllOf(Gt(0), Lt(1e30))));
    }
    const double step =
        precision == Precision::int8 ? 0x1p-7 : (precision == Precision::fp8 ? 0x1p-4 : 0x1p-3);
    EXPECT_LT(error_of(program, plan, samples), 2 * step);
  }
}

TEST(Apply, LetsAChannelWakeThatWasNearlyDead) {
  RandomBuilder b;
  const Program program = b.finish_with({b.dense(b.points(8), 4)});
  const Samples awake = random_samples(program, {300}, 1);
  Samples asleep = awake;
  for (int row = 0; row < 300; ++row) asleep.inputs[0].values[row * 8] *= 1e-4F;
  const Program planned =
      apply_plan(program, pinned(calibrate(program, asleep), {{"*", Precision::fp8}}));
  EXPECT_THAT(run_planned({planned}, awake, {DeviceKind::reference}).notes, testing::IsEmpty());
}

TEST(Pins, MatchWholeNamesAndLaterOnesWin) {
  const Plan plan =
      pinned(empty_plan(small_segmenter()), {{"d*s?*", Precision::bf16}, {"*4", Precision::int8}});
  for (const PlannedLayer& layer : plan) {
    EXPECT_EQ(layer.precision, layer.node == "dense4" ? Precision::int8 : Precision::bf16);
  }
  EXPECT_THAT(
      [&] {
        pinned(plan, {{"dense", Precision::fp32}});
      },
      fails_with("'dense' matches no layer"));
}

TEST(PlanFile, GivesTheSameBytesAndTakesEdits) {
  const Program program = small_segmenter();
  const Samples samples = random_samples(program, {700, 700}, 1);
  const Plan calibrated = calibrate(program, samples);
  std::string text = plan_to_json(pinned(calibrated, {{"dense5", Precision::int8}}), true);
  const auto expect_equal = [&](const std::vector<Pin>& pins) {
    EXPECT_TRUE(
        same_bytes(simulate(apply_plan(program, parse_plan(text, program)), samples).outputs[0],
                   simulate(apply_plan(program, pinned(calibrated, pins)), samples).outputs[0]));
  };
  expect_equal({{"dense5", Precision::int8}});
  text.replace(text.find("\"auto\""), 6, "\"e5m2\"");
  expect_equal({{"dense5", Precision::int8}, {"dense1", Precision::e5m2}});
}

TEST(PlanFile, OfVersion1StaysReadable) {
  Builder b;
  b.set_name("layer");
  b.output("y", b.linear(b.input("x", point_rows, 2), std::vector{3.0F, 4.0F}));
  const Program program = b.finish();
  const std::string text = R"({"pointmill_plan": 1, "layers": [
    {"node": "layer", "precision": "int8", "reason": "", "kind": "linear", "rows": "points",
     "inputs": 2, "outputs": 1, "weight_norm": 5,
     "range": [2,1], "mean": [0.5,0], "factors": [1,0.25], "rest": [0,0.1]}]})";
  const PlannedLayer layer = parse_plan(text, program).at(0);
  EXPECT_EQ(layer.precision, Precision::int8);
  EXPECT_EQ(layer.calibration.range, std::vector({2.0F, 1.0F}));
  EXPECT_EQ(layer.calibration.factors, std::vector({1.0F, 0.25F}));

  const std::array<std::array<std::string, 3>, 7> faults{{
      {"plan\": 1", "plan\": 2", "use a newer pointmill"},
      {"norm\": 5", "norm\": 5.001", "another model"},
      {"\"layer\"", "\"other\"", "it lacks the layer \"layer\""},
      {"int8", "int4", "layer 'layer': precision 'int4'"},
      {"[2,1]", "[2]", "'layers[0].range' must be a list for 2 channels"},
      {"[2,1]", "[2,-1]", "'layers[0].range[1]' must be"},
      {"\"rest\"", "\"test\"", "'layers[0].test' is unknown"},
  }};
  for (const auto& [from, to, message] : faults) {
    const std::string spoilt = std::string(text).replace(text.find(from), from.size(), to);
    EXPECT_THAT([&] { parse_plan(spoilt, program); }, fails_with(message));
  }
}

TEST(Fidelity, MatchesFiguresWorkedOutOnPaper) {
  Builder b;
  b.output("y", b.input("x", point_rows, 2));
  const Program program = b.finish();
  Samples samples = random_samples(program, {100, 100}, 1);
  std::ranges::fill(samples.truth, 0);
  Outputs fp32(1);
  for (int row = 0; row < 200; ++row) fp32[0].insert(fp32[0].end(), {1, 0});
  Outputs actual = fp32;
  for (int row = 0; row < 20; ++row) std::swap(actual[0][2 * row], actual[0][2 * row + 1]);

  // The clouds lose 20% and 0%: a mean of 10 with a standard error of 10.
  const Comparison found = compare(program, samples, actual, fp32, true);
  EXPECT_THAT(*found.agreement, testing::FieldsAre(DoubleNear(90, 1e-9), DoubleNear(16.45, 1e-9)));
  EXPECT_NEAR(found.accuracy_drop->value, 10, 1e-9);
  EXPECT_NEAR(found.error.value, std::sqrt(0.2), 1e-9);
  EXPECT_NEAR(found.divergence, 0.1 * std::tanh(0.5), 1e-6);
  EXPECT_TRUE(meets(found, {.min_agreement = 85}, Margins::ignored));
  EXPECT_FALSE(meets(found, {.min_agreement = 85}, Margins::counted));
  EXPECT_FALSE(meets(found, {.min_agreement = 85, .max_error = 0.4}, Margins::ignored));

  // No change in 200 labels does not show that 99.5% agree.
  EXPECT_FALSE(meets(compare(program, samples, fp32, fp32, true), {99.5}, Margins::counted));
  actual[0][399] = std::nanf("");
  EXPECT_FALSE(meets(compare(program, samples, actual, fp32, true), {0}, Margins::ignored));
}

}  // namespace
}  // namespace pointmill::test
