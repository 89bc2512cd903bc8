#pragma once

#include <functional>
#include <vector>

#include "precision/histogram.h"
#include "precision/samples.h"

namespace pointmill {

using Progress = std::function<void(double done)>;

/// What one linear's input was, channel by channel. Values that are not finite are left out.
struct InputStatistics {
  std::vector<Histogram> histograms;
  std::vector<double> mean;
  /// [channels, channels], from some of the rows. Empty if they were too few, or it is too wide.
  std::vector<double> covariance;
};

/// An entry for each of `products_of(program)`. That of a transform is empty.
using Statistics = std::vector<InputStatistics>;

/// Counting values takes as long as making them, and only methods other than `max` need it.
enum class Detail { largest, histograms };

/// Runs the program in FP32 on the CPU. The result does not depend on `threads`.
Statistics gather_statistics(const Program& program, const Samples& samples, int threads,
                             const Progress& progress = {}, Detail detail = Detail::histograms);

}  // namespace pointmill
