#pragma once

#include <optional>
#include <vector>

#include "pointmill/engine.h"
#include "study/trials.h"

namespace pointmill::studies {

/// Fills in the figures of rows, but for their times.
class Meter {
 public:
  /// Both must outlive it. `findings` has its budget.
  Meter(const Subject& subject, const Findings& findings)
      : subject_(subject), findings_(findings) {}

  /// Returns the row's engine if it is one to time. The first row is FP32, with which the others
  /// are compared. A later row that cannot run says so.
  std::optional<Engine> measure(const Trial& trial, Row& row);

 private:
  std::optional<Engine> run(const Trial& trial, Row& row);
  void judge(const Program& program, Outputs outputs, const Faults& faults, Row& row);
  void score_labels(const std::vector<float>& scores, Row& row) const;

  const Subject& subject_;
  const Findings& findings_;
  Outputs fp32_;
};

}  // namespace pointmill::studies
