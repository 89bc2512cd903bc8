#pragma once

#include <vector>

#include "precision/apply.h"

namespace pointmill {

/// For `Calibration::reach`.
float reach_of(const Operation& linear, const Calibration& calibration,
               const InputStatistics& unseen);

/// Gives a linear the weights, scales, bias and input limit for its 8-bit `precision` and its
/// `never_negative`. Returns the factor by which each channel of its input must be multiplied.
std::vector<double> quantize_linear(Operation& linear, const Calibration& calibration,
                                    const Quantization& options, int pair_bound);

}  // namespace pointmill
