#include "precision/quantize_linear.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "program/precision.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

// Past this many times its range, an input is an overflow.
constexpr double float_guard_ratio = 6;
// Integers clip what lies between their headroom and their guard. If new data stayed close to the
// ranges, both are the least ratio, and nothing is clipped unreported. The longer its tails were,
// the further out the guard has to be, or it would fire on ordinary data.
constexpr double least_integer_ratio = 1.5;
constexpr double most_integer_ratio = 3;
constexpr double tail_allowance = 5;
// Floats lose nothing by a smaller scale, so they hold all that the guard lets through.
constexpr double float_range = 64;
// Unseen data passes the largest value that was seen, and a max pool picks out just those points.
constexpr double integer_headroom = 1.2;
// A channel that hardly moves the output gets the range at which it would move it by this share of
// what a typical one does. That adds little noise, and keeps the guard quiet when it wakes.
constexpr double least_effect = 0.5;
// Below this a range counts as 0, so that its factor is finite.
constexpr double least_range = 1e-30;
// The share of a channel's variance that is taken to be its own, whatever the data said.
constexpr double damping = 0.01;

std::vector<double> floored_ranges(const Operation& linear, const std::vector<float>& seen) {
  const std::size_t depth = seen.size();
  const double widest = std::ranges::max(seen);
  if (widest < least_range) return std::vector(depth, 1.0);
  std::vector<double> norms(depth);
  for (std::size_t i = 0; i < linear.weights.size(); ++i) {
    norms[i % depth] += static_cast<double>(linear.weights[i]) * linear.weights[i];
  }
  double typical = 0;
  for (std::size_t k = 0; k < depth; ++k) typical += norms[k] * seen[k] * seen[k];
  typical /= static_cast<double>(depth);
  std::vector<double> ranges(depth);
  for (std::size_t k = 0; k < depth; ++k) {
    const double floor =
        norms[k] > 0 && typical > 0 ? least_effect * std::sqrt(typical / norms[k]) : widest;
    ranges[k] = std::max({double{seen[k]}, std::min(floor, widest), least_range});
  }
  return ranges;
}

double integer_guard_ratio(const Calibration& calibration) {
  if (calibration.reach == 0) return most_integer_ratio;
  return std::clamp(1 + tail_allowance * (calibration.reach - 1), least_integer_ratio,
                    most_integer_ratio);
}

// The rounding errors of a row's weights move its output along a few strong directions of the
// input. Each weight is nudged so as to undo the drift so far, in as far as the weights that are
// still to come cannot do that more cheaply. This is GPTQ for a covariance of low rank.
class Compensation {
 public:
  Compensation(const Calibration& calibration, const std::vector<double>& input_factors,
               bool enabled)
      : order_(input_factors.size()),
        rank_(enabled ? calibration.factors.size() / order_.size() : 0),
        directions_(order_.size() * rank_),
        gains_(directions_.size()),
        drift_(rank_) {
    std::iota(order_.begin(), order_.end(), 0);
    if (rank_ == 0) return;
    std::vector<double> own(order_.size());
    std::vector<double> whole(order_.size());
    for (const std::size_t k : order_) {
      for (std::size_t i = k * rank_; i < (k + 1) * rank_; ++i) {
        directions_[i] = calibration.factors[i] * input_factors[k];
      }
      own[k] = std::pow(calibration.rest[k] * input_factors[k], 2);
      whole[k] = own[k] + dot(&directions_[k * rank_], &directions_[k * rank_]);
    }
    const double mean = std::reduce(whole.begin(), whole.end()) / static_cast<double>(own.size());
    for (double& variance : own) variance += damping * mean + 1e-12;
    // The channels that matter most have the most after them to make up for their errors.
    std::ranges::stable_sort(order_, std::greater(), [&](std::size_t k) { return whole[k]; });
    find_gains(own);
  }

  template <typename Round>
  void round_row(const double* weights, float* rounded, const Round& round) {
    std::ranges::fill(drift_, 0);
    for (const std::size_t k : order_) {
      rounded[k] = round(k, weights[k] - dot(gains_.data() + k * rank_, drift_.data()));
      const double error = rounded[k] - weights[k];
      for (std::size_t i = 0; i < rank_; ++i) drift_[i] += error * directions_[k * rank_ + i];
    }
  }

 private:
  double dot(const double* one, const double* other) const {
    return std::transform_reduce(one, one + rank_, other, 0.0);
  }

  // From the last channel back, by Sherman and Morrison: `cost` is what a drift costs once the
  // channels from there on have done their best.
  void find_gains(const std::vector<double>& own) {
    std::vector<double> cost(rank_ * rank_);
    for (std::size_t i = 0; i < rank_; ++i) cost[i * rank_ + i] = 1;
    std::vector<double> image(rank_);
    for (auto k = order_.rbegin(); k != order_.rend(); ++k) {
      const double* direction = &directions_[*k * rank_];
      double* gain = &gains_[*k * rank_];
      for (std::size_t i = 0; i < rank_; ++i) image[i] = dot(&cost[i * rank_], direction);
      const double total = own[*k] + std::max(dot(image.data(), direction), 0.0);
      for (std::size_t i = 0; i < rank_; ++i) gain[i] = image[i] / total;
      for (std::size_t i = 0; i < cost.size(); ++i) cost[i] -= gain[i / rank_] * image[i % rank_];
    }
  }

  std::vector<std::size_t> order_;
  std::size_t rank_;
  std::vector<double> directions_;
  std::vector<double> gains_;
  std::vector<double> drift_;
};

std::vector<float> weight_scales(const std::vector<double>& weights, std::size_t rows, double top,
                                 bool per_channel, int pair_bound) {
  std::vector<double> largest(rows);
  const std::size_t depth = weights.size() / rows;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    largest[i / depth] = std::max(largest[i / depth], std::abs(weights[i]));
    if (pair_bound == 0 || i % depth % 2 == 0) continue;
    const double pair = std::abs(weights[i - 1] + weights[i]);
    largest[i / depth] = std::max(largest[i / depth], pair * top / pair_bound);
  }
  if (!per_channel) std::ranges::fill(largest, std::ranges::max(largest));
  std::vector<float> scales(rows);
  std::ranges::transform(largest, scales.begin(), [&](double size) {
    return static_cast<float>(std::clamp<double>(size / top, std::numeric_limits<float>::min(),
                                                 std::numeric_limits<float>::max()));
  });
  return scales;
}

}  // namespace

float reach_of(const Operation& linear, const Calibration& calibration,
               const InputStatistics& unseen) {
  const std::vector<double> ranges = floored_ranges(linear, calibration.range);
  double reach = 1;
  for (std::size_t k = 0; k < ranges.size(); ++k) {
    reach = std::max(reach, unseen.histograms[k].largest() / ranges[k]);
  }
  return static_cast<float>(std::min(reach, most_integer_ratio));
}

std::vector<double> quantize_linear(Operation& linear, const Calibration& calibration,
                                    const Quantization& options, int pair_bound) {
  const bool is_float = linear.precision != Precision::int8;
  const double guard_ratio = is_float ? float_guard_ratio : integer_guard_ratio(calibration);
  const double headroom = guard_ratio == least_integer_ratio ? guard_ratio : integer_headroom;
  double range = largest(input_format(linear));
  if (options.headroom) range = is_float ? float_range : range / headroom;
  linear.input_limit = static_cast<float>(guard_ratio * range);
  std::vector<double> factors = floored_ranges(linear, calibration.range);
  // As floats, which is how an affine holds them.
  for (double& factor : factors) factor = static_cast<float>(range / factor);

  const auto rows = static_cast<std::size_t>(linear.channels);
  const std::size_t depth = linear.weights.size() / rows;
  // Which of a convolution's taps are there differs by row, so means and covariances do not apply.
  const bool convolves = depth > factors.size();
  const bool corrects_bias = options.correct_bias && !convolves;
  std::vector<double> weights(rows * depth);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = linear.weights[i] / factors[i % factors.size()];
  }
  const NumberFormat format = format_of(linear.precision);
  const double top = largest(format);
  if (is_float) pair_bound = 0;
  std::vector<float> scales =
      weight_scales(weights, rows, top, options.per_channel_weights, pair_bound);

  Compensation compensation(calibration, convolves ? std::vector(depth, 1.0) : factors,
                            options.compensate && !convolves);
  std::vector<float> rounded(weights.size());
  std::vector<double> bias(linear.bias.begin(), linear.bias.end());
  bias.resize(rows);
  for (std::size_t n = 0; n < rows; ++n) {
    double* row = &weights[n * depth];
    for (std::size_t k = 0; k < depth; ++k) row[k] /= scales[n];
    compensation.round_row(row, &rounded[n * depth], [&](std::size_t k, double weight) {
      if (pair_bound != 0) {
        // A partner that is yet to be rounded is 0 here, and will make room for this one.
        const double partner = (k ^ 1) < depth ? rounded[n * depth + (k ^ 1)] : 0;
        weight = std::clamp(weight, -pair_bound - partner, pair_bound - partner);
      }
      return round_to(format, static_cast<float>(std::clamp(weight, -top, top)));
    });
    for (std::size_t k = 0; k < depth && corrects_bias; ++k) {
      bias[n] -= (rounded[n * depth + k] - row[k]) * scales[n] * calibration.mean[k] * factors[k];
    }
  }
  linear.weights = std::move(rounded);
  linear.scales = std::move(scales);
  if (corrects_bias) linear.bias = to_numbers(bias);
  return factors;
}

}  // namespace pointmill
