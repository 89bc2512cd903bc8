#include "program/evaluate.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "program/precision.h"
#include "program/simulate.h"

namespace pointmill {
namespace {

using Row = std::span<const double>;

template <typename Function>
std::vector<double> each_channel(std::size_t channels, Function function) {
  std::vector<double> row(channels);
  for (std::size_t channel = 0; channel < channels; ++channel) row[channel] = function(channel);
  return row;
}

std::vector<double> log_softmax(Row x) {
  const double largest = evaluate(Reduction::max, x);
  double total = 0;
  for (const double value : x) total += std::exp(value - largest);
  return each_channel(x.size(), [&](std::size_t c) { return x[c] - largest - std::log(total); });
}

std::vector<double> normalize(Row x, double epsilon) {
  const double mean = evaluate(Reduction::mean, x);
  const auto squares =
      each_channel(x.size(), [&](std::size_t c) { return (x[c] - mean) * (x[c] - mean); });
  const double deviation = std::sqrt(evaluate(Reduction::mean, squares) + epsilon);
  return each_channel(x.size(), [&](std::size_t c) { return (x[c] - mean) / deviation; });
}

std::vector<double> linear(const Operation& operation, Row x) {
  std::vector<double> input(x.begin(), x.end());
  if (is_8_bit(operation.precision)) {
    for (double& value : input) {
      if (operation.never_negative && value < 0) value = 0;
      value = round_to(input_format(operation), static_cast<float>(value));
    }
  }
  return each_channel(operation.channels, [&](std::size_t n) {
    const float* weights = operation.weights.begin() + n * x.size();
    double sum = 0;
    for (std::size_t k = 0; k < x.size(); ++k) sum += weights[k] * input[k];
    if (!operation.scales.empty()) sum *= operation.scales[n];
    return operation.bias.empty() ? sum : sum + operation.bias[n];
  });
}

}  // namespace

bool overflows(const Operation& linear, Row x) {
  return is_8_bit(linear.precision) && std::ranges::any_of(x, [&](double value) {
           return !((linear.never_negative ? value : std::abs(value)) <= linear.input_limit);
         });
}

double evaluate(Reduction reduction, Row values) {
  if (values.empty()) return 0;
  const Binary step = reduction == Reduction::max   ? Binary::maximum
                      : reduction == Reduction::min ? Binary::minimum
                                                    : Binary::add;
  double result = values[0];
  for (const double value : values.subspan(1)) result = evaluate(step, result, value);
  return reduction == Reduction::mean ? result / static_cast<double>(values.size()) : result;
}

std::vector<double> evaluate_row(const Operation& operation, std::span<const Row> operands) {
  const auto channels = static_cast<std::size_t>(operation.channels);
  const Row x = operands.empty() ? Row() : operands[0];
  switch (operation.kind) {
    case OpKind::constant: return {operation.bias.begin(), operation.bias.end()};
    case OpKind::linear: return linear(operation, x);
    case OpKind::transform:
      return each_channel(channels, [&](std::size_t n) {
        double sum = 0;
        for (std::size_t k = 0; k < x.size(); ++k) sum += x[k] * operands[1][k * channels + n];
        return sum;
      });
    case OpKind::affine:
      return each_channel(
          channels, [&](std::size_t c) { return operation.weights[c] * x[c] + operation.bias[c]; });
    case OpKind::unary:
      return each_channel(channels, [&](std::size_t c) {
        return evaluate(operation.unary, x[c], operation.alpha, operation.beta);
      });
    case OpKind::binary:
      return each_channel(channels, [&](std::size_t c) {
        return evaluate(operation.binary, x[c % x.size()], operands[1][c % operands[1].size()]);
      });
    case OpKind::select: {
      std::vector<double> side_by_side;
      for (const Row part : operands) {
        side_by_side.insert(side_by_side.end(), part.begin(), part.end());
      }
      return each_channel(channels,
                          [&](std::size_t c) { return side_by_side[operation.picks[c]]; });
    }
    case OpKind::channel_reduce: return {evaluate(operation.reduction, x)};
    case OpKind::log_softmax: return log_softmax(x);
    case OpKind::softmax: {
      const std::vector<double> logs = log_softmax(x);
      return each_channel(channels, [&](std::size_t c) { return std::exp(logs[c]); });
    }
    case OpKind::normalize: return normalize(x, operation.alpha);
    case OpKind::broadcast: return {x.begin(), x.end()};
    case OpKind::rounded: {
      std::vector<float> row(x.begin(), x.end());
      rounder_of(operation)(row, row.data());
      return {row.begin(), row.end()};
    }
    case OpKind::input:
    case OpKind::farthest:
    case OpKind::first_rows:
    case OpKind::ball:
    case OpKind::nearest:
    case OpKind::gather:
    case OpKind::interpolate:
    case OpKind::voxels:
    case OpKind::adjacent:
    case OpKind::curve:
    case OpKind::window:
    case OpKind::window_max:
    case OpKind::attention:
    case OpKind::count:
    case OpKind::reduce: break;
  }
  fail("operation '{}' cannot be evaluated from one row", operation.name);
}

}  // namespace pointmill
