#pragma once

#include <string>
#include <vector>

#include "study/findings.h"

namespace pointmill::studies {

/// A smaller gain is not worth a calibration, and may be noise.
constexpr double paying_speed_up = 1.1;

struct Conclusion {
  /// Whether, on some workload, the fastest row with 8 bits that meets the budget gains that much
  /// over the fastest without.
  bool pays = false;
  std::string headline;
  std::vector<std::string> reasons;
};

Conclusion conclude(const Findings& findings);

}  // namespace pointmill::studies
