#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "pointmill/build.h"
#include "pointmill/number_format.h"

namespace pointmill {

/// Counts magnitudes other than 0, in 16 bins for each of the 16 octaves below the largest. Smaller
/// ones share the first bin. So one pass is enough, and the order of the values does not matter.
class Histogram {
 public:
  static constexpr int bins = 256;

  /// Call it before adding a larger magnitude than any so far.
  void reach(float magnitude);
  void add(float magnitude) { counts_[bin_of(key_of(magnitude))] += magnitude != 0 ? 1 : 0; }
  void merge(const Histogram& other);

  float largest() const { return largest_; }
  double count(int bin) const { return static_cast<double>(counts_[bin]); }
  /// Where a bin starts. Bin 0 starts at 0, and the last ends at `largest`.
  float edge(int bin) const;

 private:
  static constexpr int dropped_bits = 19;
  static int key_of(float magnitude) { return std::bit_cast<int>(magnitude) >> dropped_bits; }
  int bin_of(int key) const { return std::max(key - first_key_, 0); }

  float largest_ = 0;
  int first_key_ = 1 - bins;
  std::array<std::uint64_t, bins> counts_{};
};

/// The magnitude to which the largest number of `format` should stand. 0 if nothing was counted.
float choose_range(const Histogram& histogram, CalibrationMethod method, NumberFormat format);

}  // namespace pointmill
