#include "precision/histogram.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "base/fail.h"

namespace pointmill {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> method_names{"max", "percentile", "mse", "entropy"};

constexpr double clipped_share = 1e-4;
constexpr int candidate_bins = 64;  // No method cuts more than four octaves off by its score.

double total_of(const Histogram& histogram) {
  double total = 0;
  for (int bin = 0; bin < Histogram::bins; ++bin) total += histogram.count(bin);
  return total;
}

float percentile_range(const Histogram& histogram) {
  double allowed = total_of(histogram) * clipped_share;
  int end = Histogram::bins;
  while ((allowed -= histogram.count(end - 1)) >= 0) --end;
  return histogram.edge(end);
}

bool is_integer(NumberFormat format) {
  return format == NumberFormat::int8 || format == NumberFormat::uint8;
}

// The distance between the format's numbers around each magnitude, both as shares of the range.
class Spacing {
 public:
  explicit Spacing(NumberFormat format)
      : least_(decode(format, 1) / largest(format)),
        relative_(is_integer(format) ? 0 : decode(format, encode(format, 1) + 1) - 1) {}

  // Over an octave, a float's spacing falls from `relative_` of the value to half of that.
  double at(double magnitude) const { return std::max(least_, 0.75 * relative_ * magnitude); }

 private:
  double least_;
  double relative_;
};

double squared_error(const Histogram& histogram, int end, const Spacing& spacing) {
  const double range = histogram.edge(end);
  double sum = 0;
  for (int bin = 0; bin < Histogram::bins; ++bin) {
    const double middle = histogram.edge(bin) / 2.0 + histogram.edge(bin + 1) / 2.0;
    const double step = spacing.at(middle / range) * range;
    const double error = bin < end ? step * step / 12 : (middle - range) * (middle - range);
    sum += histogram.count(bin) * error;
  }
  return sum;
}

// Between the clipped values and the same without the outliers, in 128 even levels.
double divergence(const Histogram& histogram, int end) {
  constexpr int cells_per_level = 4;
  constexpr int cells = 128 * cells_per_level;
  std::vector<double> mass(cells);
  const double scale = cells / static_cast<double>(histogram.edge(end));
  for (int bin = 0; bin < end; ++bin) {
    const double from = histogram.edge(bin) * scale;
    const double to = std::max(histogram.edge(bin + 1) * scale, from + 1e-6);
    for (int cell = static_cast<int>(from); cell < to; ++cell) {
      const double overlap = std::min<double>(to, cell + 1) - std::max<double>(from, cell);
      mass[std::min(cell, cells - 1)] += histogram.count(bin) * overlap / (to - from);
    }
  }
  const double total = total_of(histogram);
  const double kept = std::accumulate(mass.begin(), mass.end(), 0.0);
  std::vector<double> clipped = mass;
  if (end < Histogram::bins) clipped.back() += total - kept;
  double sum = 0;
  for (int first = 0; first < cells; first += cells_per_level) {
    const double level = std::accumulate(&mass[first], &mass[first] + cells_per_level, 0.0);
    const auto filled = std::count_if(&clipped[first], &clipped[first] + cells_per_level,
                                      [](double share) { return share > 0; });
    for (int cell = first; cell < first + cells_per_level; ++cell) {
      if (clipped[cell] <= 0) continue;
      if (level == 0) return std::numeric_limits<double>::infinity();
      sum += clipped[cell] *
             std::log(clipped[cell] / total / (level / static_cast<double>(filled) / kept));
    }
  }
  return sum;
}

template <typename Score>
float range_with_least(const Histogram& histogram, const Score& score) {
  int best = Histogram::bins;
  double least = score(best);
  for (int end = best - 1; end >= Histogram::bins - candidate_bins; --end) {
    if (histogram.edge(end) == 0) break;
    if (const double found = score(end); found < least) {
      least = found;
      best = end;
    }
  }
  return histogram.edge(best);
}

}  // namespace

CalibrationMethod parse_calibration_method(std::string_view text) {
  const auto* found = std::ranges::find(method_names, text);
  if (found == method_names.end()) {
    fail("there is no calibration method '{}'; choose max, percentile, mse or entropy", text);
  }
  return static_cast<CalibrationMethod>(found - method_names.begin());
}

std::string to_string(CalibrationMethod method) {
  return std::string(method_names[static_cast<std::size_t>(method)]);
}

void Histogram::reach(float magnitude) {
  if (magnitude <= largest_) return;
  largest_ = magnitude;
  const int shift = key_of(magnitude) - (bins - 1) - first_key_;
  if (shift == 0) return;
  first_key_ += shift;
  for (int bin = 1; bin < bins; ++bin) {
    counts_[std::max(bin - shift, 0)] += counts_[bin];
    counts_[bin] = 0;
  }
}

void Histogram::merge(const Histogram& other) {
  reach(other.largest_);
  for (int bin = 0; bin < bins; ++bin)
    counts_[bin_of(other.first_key_ + bin)] += other.counts_[bin];
}

float Histogram::edge(int bin) const {
  if (bin == bins) return largest_;
  return bin == 0 ? 0 : std::bit_cast<float>(std::max(first_key_ + bin, 0) << dropped_bits);
}

float choose_range(const Histogram& histogram, CalibrationMethod method, NumberFormat format) {
  if (histogram.largest() == 0) return 0;
  switch (method) {
    case CalibrationMethod::max: break;
    case CalibrationMethod::percentile: return percentile_range(histogram);
    case CalibrationMethod::mse: {
      const Spacing spacing(format);
      return range_with_least(histogram,
                              [&](int end) { return squared_error(histogram, end, spacing); });
    }
    case CalibrationMethod::entropy:
      return range_with_least(histogram, [&](int end) { return divergence(histogram, end); });
  }
  return histogram.largest();
}

}  // namespace pointmill
