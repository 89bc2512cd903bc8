// Boils statistics down to the little that a plan keeps.

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>

#include "precision/fold_scale.h"
#include "precision/plan.h"
#include "program/precision.h"

namespace pointmill {
namespace {

constexpr std::size_t most_factors = 16;  // On PointNet, 8 do nearly as well as 128.
constexpr int power_steps = 6;

// To keep a plan's text short.
float to_digits(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value, digits);
  std::from_chars(text.data(), text.data() + text.size(), value);
  constexpr double most = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value, -most, most));
}

std::vector<float> ranges_of(const std::vector<Histogram>& histograms, NumberFormat format,
                             const RangeOptions& options) {
  std::vector<float> ranges(histograms.size());
  if (options.equalize) {
    std::ranges::transform(histograms, ranges.begin(), [&](const Histogram& histogram) {
      return choose_range(histogram, options.method, format);
    });
    return ranges;
  }
  Histogram all;
  for (const Histogram& histogram : histograms) all.merge(histogram);
  std::ranges::fill(ranges, choose_range(all, options.method, format));
  return ranges;
}

// Takes the strongest direction out of a symmetric matrix, which stays positive semidefinite.
std::vector<double> deflate(std::vector<double>& matrix, std::size_t size) {
  std::size_t start = 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (matrix[i * size + i] > matrix[start * size + start]) start = i;
  }
  std::vector<double> image(&matrix[start * size], &matrix[start * size] + size);
  std::vector<double> direction(size);
  for (int step = 0; step < power_steps; ++step) {
    const double length =
        std::sqrt(std::inner_product(image.begin(), image.end(), image.begin(), 0.0));
    if (length < 1e-12) return std::vector<double>(size);
    for (std::size_t i = 0; i < size; ++i) direction[i] = image[i] / length;
    for (std::size_t i = 0; i < size; ++i) {
      image[i] = std::inner_product(direction.begin(), direction.end(), &matrix[i * size], 0.0);
    }
  }
  const double strength = std::inner_product(image.begin(), image.end(), direction.begin(), 0.0);
  if (strength < 1e-12) return std::vector<double>(size);
  for (double& entry : image) entry /= std::sqrt(strength);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < size; ++j) matrix[i * size + j] -= image[i] * image[j];
  }
  return image;
}

void add_factors(Calibration& calibration, std::vector<double> covariance) {
  // In the units of the ranges, every channel's weights are rounded alike.
  const std::vector<float>& range = calibration.range;
  const std::size_t size = range.size();
  for (std::size_t i = 0; i < size * size; ++i) {
    const double unit = static_cast<double>(range[i / size]) * range[i % size];
    covariance[i] = unit > 0 ? covariance[i] / unit : 0;
  }
  const std::size_t rank = std::min(most_factors, size);
  calibration.factors.resize(size * rank);
  for (std::size_t column = 0; column < rank; ++column) {
    const std::vector<double> factor = deflate(covariance, size);
    for (std::size_t i = 0; i < size; ++i) {
      calibration.factors[i * rank + column] = to_digits(factor[i] * range[i], 3);
    }
  }
  for (std::size_t i = 0; i < size; ++i) {
    const double variance = std::max(covariance[i * size + i], 0.0);
    calibration.rest.push_back(to_digits(std::sqrt(variance) * range[i], 3));
  }
}

}  // namespace

Plan calibrated_plan(const Program& program, const Statistics& statistics,
                     const RangeOptions& options) {
  Plan plan = empty_plan(program);
  const std::vector<ValueId> products = products_of(program);
  const std::vector<bool> never_negative = find_never_negative(program);
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    if (!plan[layer].is_linear) continue;
    const InputStatistics& seen = statistics[layer];
    const NumberFormat format =
        input_format({.precision = options.precision,
                      .never_negative = never_negative[program[products[layer]].operands[0]]});
    Calibration& calibration = plan[layer].calibration;
    calibration.range = ranges_of(seen.histograms, format, options);
    for (const double mean : seen.mean) calibration.mean.push_back(to_digits(mean, 6));
    if (!seen.covariance.empty()) add_factors(calibration, seen.covariance);
  }
  return plan;
}

}  // namespace pointmill
