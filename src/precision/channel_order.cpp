#include "precision/channel_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace pointmill {
namespace {

constexpr std::size_t group_size = 4;
// Matching costs the square of the width.
constexpr std::size_t most_channels = 1024;

using Order = std::vector<int>;

struct Group {
  Order channels;
  double live = 0;                ///< The share of rows in which one of them is not zero.
  std::vector<double> direction;  ///< The product of two of these is their correlation.
};

double dot(const std::vector<double>& one, const std::vector<double>& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

void shrink(std::vector<double>& direction, double variance) {
  for (double& entry : direction) entry = variance > 0 ? entry / std::sqrt(variance) : 0;
}

Group single(const Calibration& calibration, int channel) {
  const auto rank = std::ssize(calibration.factors) / std::ssize(calibration.range);
  const auto factors = calibration.factors.begin() + channel * rank;
  Group group{{channel}, 0, {factors, factors + rank}};
  const double variance =
      dot(group.direction, group.direction) + std::pow(calibration.rest[channel], 2);
  shrink(group.direction, variance);
  // For a rectified bell curve, the share follows roughly from the first two moments.
  const double square = std::pow(calibration.mean[channel], 2);
  const double steadiness = square > 0 ? square / (square + variance) : 0;
  group.live = steadiness * (2 - steadiness);
  return group;
}

double both_live(const Group& a, const Group& b) {
  const double spread = std::max(a.live * (1 - a.live) * b.live * (1 - b.live), 0.0);
  return a.live * b.live + dot(a.direction, b.direction) * std::sqrt(spread);
}

Group joined(Group a, const Group& b) {
  const double variance = 2 + 2 * dot(a.direction, b.direction);
  a.live = std::clamp(a.live + b.live - both_live(a, b), 0.0, 1.0);
  a.channels.insert(a.channels.end(), b.channels.begin(), b.channels.end());
  std::ranges::transform(a.direction, b.direction, a.direction.begin(), std::plus());
  shrink(a.direction, variance);
  return a;
}

// First those of which one is the least often live without the other.
std::vector<Group> paired(const std::vector<Group>& groups) {
  std::vector<std::tuple<double, std::size_t, std::size_t>> pairs;
  for (std::size_t a = 0; a < groups.size(); ++a) {
    for (std::size_t b = a + 1; b < groups.size(); ++b) {
      const double apart = groups[a].live + groups[b].live - 2 * both_live(groups[a], groups[b]);
      pairs.emplace_back(apart, a, b);
    }
  }
  std::ranges::sort(pairs);
  std::vector<bool> taken(groups.size());
  std::vector<Group> result;
  for (const auto& [apart, a, b] : pairs) {
    if (taken[a] || taken[b]) continue;
    taken[a] = taken[b] = true;
    result.push_back(joined(groups[a], groups[b]));
  }
  return result;
}

Order choose_order(const PlannedLayer& layer) {
  std::vector<Group> groups(layer.inputs);
  for (int k = 0; k < layer.inputs; ++k) groups[k] = single(layer.calibration, k);
  Order order;
  for (Group& group : paired(paired(groups))) {
    // The closest channels have like weights too, which a bound on their sum would squeeze.
    if (layer.pair_bound != 0) std::swap(group.channels[1], group.channels[2]);
    order.insert(order.end(), group.channels.begin(), group.channels.end());
  }
  return order;
}

// `numbers` is [any, channels, run].
std::vector<float> in_order(std::span<const float> numbers, const Order& order, std::size_t run) {
  std::vector<float> result;
  result.reserve(numbers.size());
  while (result.size() < numbers.size()) {
    const float* first = &numbers[result.size()];
    for (const int k : order) result.insert(result.end(), first + k * run, first + (k + 1) * run);
  }
  return result;
}

std::vector<float> rows_in_order(std::span<const float> numbers, const Order& order) {
  return in_order(numbers, order, numbers.size() / order.size());
}

// The operations that make `value` channel by channel. None if that cannot be changed unseen.
std::vector<ValueId> makers_of(const Program& program, const std::vector<int>& uses,
                               ValueId value) {
  std::vector<ValueId> makers{value};
  for (std::size_t next = 0; next < makers.size(); ++next) {
    const Operation& maker = program[makers[next]];
    if (uses[makers[next]] != 1) return {};
    switch (maker.kind) {
      case OpKind::constant:
      case OpKind::linear: break;
      case OpKind::affine:
      case OpKind::unary:
      case OpKind::binary:
      case OpKind::reduce:
      case OpKind::broadcast:
        for (const ValueId operand : maker.operands) {
          if (program[operand].channels > 1) makers.push_back(operand);
        }
        break;
      default: return {};
    }
  }
  return makers;
}

}  // namespace

Calibration group_silent_channels(Program& program, const std::vector<int>& uses, ValueId linear,
                                  const PlannedLayer& layer) {
  Calibration calibration = layer.calibration;
  const std::size_t channels = calibration.range.size();
  const std::vector<ValueId> makers = makers_of(program, uses, program[linear].operands[0]);
  if (makers.empty() || calibration.factors.empty() || channels % group_size != 0 ||
      channels > most_channels) {
    return calibration;
  }
  const Order order = choose_order(layer);
  program.operations[linear].weights = in_order(program[linear].weights.span(), order, 1);
  for (const ValueId value : makers) {
    Operation& maker = program.operations[value];
    for (Numbers* numbers : {&maker.weights, &maker.bias, &maker.scales}) {
      *numbers = rows_in_order(numbers->span(), order);
    }
  }
  for (std::vector<float>* numbers :
       {&calibration.range, &calibration.mean, &calibration.factors, &calibration.rest}) {
    *numbers = rows_in_order(*numbers, order);
  }
  return calibration;
}

}  // namespace pointmill
