#pragma once

#include "precision/plan.h"

namespace pointmill {

/// With all of these off, and `RangeOptions::equalize` too, it is the textbook recipe.
struct Quantization {
  bool per_channel_weights = true;  ///< Else a layer's weights share one scale.
  bool correct_bias = true;         ///< Takes out the errors that the input's mean causes.
  bool compensate = true;           ///< Later weights of a row make up for the rounding of earlier.
  bool headroom = true;             ///< Leaves room for values past the calibrated ranges.
};

/// Gives each product the plan's precision; `automatic` stays. The scaling of an 8-bit linear's
/// input goes into what makes that input, or else into an affine. Run no pass afterwards.
Program apply_plan(const Program& program, const Plan& plan, const Quantization& options = {});

}  // namespace pointmill
