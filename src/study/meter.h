#pragma once

#include <vector>

#include "pointmill/engine.h"
#include "study/trials.h"

namespace pointmill::studies {

/// Fills in the figures of rows.
class Meter {
 public:
  /// Both must outlive it. `findings` has its budget and workloads.
  Meter(const Subject& subject, const Findings& findings, double seconds);

  /// The first is FP32, with which the others are compared. A later row that cannot run says so.
  Row measure(const Trial& trial);

 private:
  void run(const Trial& trial, Row& row);
  void judge(const Program& program, Outputs outputs, const Faults& faults, Row& row);
  void score_labels(const std::vector<float>& scores, Row& row) const;
  void time(const Engine& engine, Row& row) const;

  const Subject& subject_;
  const Findings& findings_;
  double seconds_;
  std::vector<Samples> workloads_;
  Outputs fp32_;
};

}  // namespace pointmill::studies
