#include "precision/channel_order.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/harness.h"
#include "backend/reference/reference.h"
#include "precision/apply.h"
#include "program/analysis.h"

namespace pointmill::cpu::test {
namespace {

constexpr int width = 16;
constexpr int kinds = 4;

Program network(bool shows_hidden) {
  Builder b;
  const ValueId points = b.input("points", point_rows, 3);
  const ValueId global = b.reduce(Reduction::max, random_linear(b, points, width));
  const ValueId sum = b.binary(Binary::add, random_linear(b, points, width), global);
  const ValueId hidden = b.unary(Unary::relu, b.affine(sum, noise(width, 1), noise(width, 2)));
  b.output("y", random_linear(b, hidden, 40));
  if (shows_hidden) b.output("hidden", hidden);
  return b.finish();
}

/// In the last layer's input, channel k moves with all others of the same k % kinds.
Plan plan_for(const Program& program) {
  Plan plan = empty_plan(program);
  plan.back().precision = Precision::int8;
  Calibration& calibration = plan.back().calibration;
  for (int k = 0; k < width; ++k) {
    calibration.range.push_back(5 + static_cast<float>(k % kinds));
    calibration.mean.push_back(0.5);
    calibration.rest.push_back(0.2F);
    for (int i = 0; i < kinds; ++i) calibration.factors.push_back(i == k % kinds ? 1 : 0);
  }
  return plan;
}

Values results_of(const Program& program) {
  return run(*reference::compile(program), program, {20, 30}, {noise(150, 3)});
}

TEST(ChannelOrder, GroupsWhatFallsSilentTogetherAndKeepsTheResults) {
  for (const bool shows_hidden : {false, true}) {
    const Program original = network(shows_hidden);
    const PlannedLayer layer = plan_for(original).back();
    Program program = original;
    const Values range =
        group_silent_channels(program, count_uses(program), program.size() - 1, layer).range;
    EXPECT_LT(relative_error(results_of(program), results_of(original)), 1e-7);
    for (int k = 0; k < width; ++k) {
      EXPECT_EQ(range[k], shows_hidden ? layer.calibration.range[k] : range[k / 4 * 4]);
    }
  }
}

TEST(PairBound, HoldsForTheWeightsAndIsKeptInAPlanFile) {
  const Program program = network(false);
  for (const int bound : {0, 128}) {
    Plan plan = plan_for(program);
    plan.back().pair_bound = bound;
    const Program planned = apply_plan(program, parse_plan(plan_to_json(plan, true), program));
    const Numbers& weights = planned.operations.back().weights;
    float largest = 0;
    for (std::size_t i = 0; i < weights.size(); i += 2) {
      largest = std::max(largest, std::abs(weights[i] + weights[i + 1]));
    }
    EXPECT_EQ(largest <= 128, bound == 128);
    EXPECT_LT(relative_error(results_of(planned), results_of(program)), 0.03);
  }
}

}  // namespace
}  // namespace pointmill::cpu::test
