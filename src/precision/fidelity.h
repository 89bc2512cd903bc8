#pragma once

// How far one set of results is from another.

#include "pointmill/build.h"
#include "precision/samples.h"

namespace pointmill {

struct Comparison : Fidelity {
  double divergence = 0;        ///< The mean KL divergence of class scores from FP32's, in nats.
  std::int64_t non_finite = 0;  ///< Values that are not finite where FP32's are.
};

/// The class with the highest score, or -1 if one is not finite.
int label_of(std::span<const float> scores);

/// Whether the first output comes from a softmax or a log-softmax.
bool ends_in_softmax(const Program& program);

/// `classes` says that the first output holds class scores. A row of them that is not finite has
/// no label. Rows that are not finite in `fp32` are left out. Margins come from the spread among
/// the clouds.
Comparison compare(const Program& program, const Samples& samples, const Outputs& actual,
                   const Outputs& fp32, bool classes);

enum class Margins { ignored, counted };
/// Of the limit that is nearest to breaking. A value that is not finite breaks any.
double share_spent(const Comparison& comparison, const Budget& budget, Margins margins);
inline bool meets(const Comparison& comparison, const Budget& budget, Margins margins) {
  return share_spent(comparison, budget, margins) <= 1;
}

/// Checks the limits, and sets the default if there is none.
Budget resolve_budget(Budget budget, bool classes);

}  // namespace pointmill
