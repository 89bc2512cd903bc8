#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pointmill/build.h"
#include "precision/statistics.h"
#include "program/program.h"

namespace pointmill {

/// What 8 bits need to know about a linear's input. It serves any of the formats.
struct Calibration {
  std::vector<float> range;  ///< For each channel; 0 for a dead one. Empty if not calibrated.
  std::vector<float> mean;
  // The covariance is near factors * transpose(factors) + diagonal(rest^2). Both may be empty.
  std::vector<float> factors;  ///< [channels, rank]
  std::vector<float> rest;
  /// The largest input in data that was held out, over its range: at least 1, or 0 if unknown.
  float reach = 0;
};

struct PlannedLayer {
  std::string node;
  bool per_point = true;
  bool is_linear = true;  ///< Else a transform or an attention: both operands are data.
  int inputs = 0;         ///< Of a convolution, those of one tap, which all share one calibration.
  int outputs = 0;
  double weight_norm = 0;  ///< It tells models of one shape apart.
  Precision precision = Precision::automatic;
  std::string reason;
  Calibration calibration;
  /// Unless it is 0, INT8 weights 2i and 2i + 1 of each row add up to within this of 0.
  int pair_bound = 0;
};

/// An entry for each of `products_of(program)`.
using Plan = std::vector<PlannedLayer>;

/// The linears and transforms, in order.
std::vector<ValueId> products_of(const Program& program);

/// With no precisions and no calibration.
Plan empty_plan(const Program& program);

struct RangeOptions {
  CalibrationMethod method = CalibrationMethod::max;
  Precision precision = Precision::int8;  ///< Whose rounding `mse` weighs against clipping.
  /// Each channel has a range of its own, which is folded into the weights. Else all share one.
  bool equalize = true;
};

/// With no precisions, and every linear calibrated.
Plan calibrated_plan(const Program& program, const Statistics& statistics,
                     const RangeOptions& options = {});

/// Node names hold brackets and slashes, so only * and ? are special.
bool matches(std::string_view pattern, std::string_view name);

/// Sets the precision and reason of the layers that match. Throws if a pin matches none.
void apply_pins(Plan& plan, const std::vector<Pin>& pins);

std::string plan_to_json(const Plan& plan, bool with_calibration);
/// Throws unless the plan is for this program, or with `any_weights` for one of its shape. Errors
/// do not name the file.
Plan parse_plan(std::string_view text, const Program& program, bool any_weights = false);

}  // namespace pointmill
