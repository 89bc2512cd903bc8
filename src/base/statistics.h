#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace pointmill {

class Stopwatch {
 public:
  double microseconds() const {
    return std::chrono::duration<double, std::micro>(Clock::now() - start_).count();
  }
  /// The seconds so far. It then starts again.
  double lap() {
    const Clock::time_point before = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// The sample that `percent` of the others lie below. There must be one.
inline double percentile(std::vector<double> samples, int percent) {
  const auto place = samples.begin() + std::ssize(samples) * percent / 100;
  std::nth_element(samples.begin(), place, samples.end());
  return *place;
}

inline double median(const std::vector<double>& samples) { return percentile(samples, 50); }

}  // namespace pointmill
