#pragma once

#include <map>
#include <vector>

#include "engine/build.h"
#include "precision/plan.h"

namespace pointmill {

/// A precision for each layer of a plan.
using Choice = std::vector<Precision>;

/// Makes the programs and engines of one calibrated plan under any choice.
class Candidates {
 public:
  /// The program must outlive it.
  Candidates(const Program& program, Plan plan, const EngineOptions& options);

  const Program& program() const { return program_; }
  const Plan& plan() const { return plan_; }
  const EngineOptions& options() const { return options_; }

  Program apply(const Choice& choice) const;
  /// Does on all cores what `compile` would do for each of these alone.
  void prepare(const std::vector<Choice>& choices);
  /// Tuning takes longer than a trial does, so it is for the final figures.
  Engine compile(const Choice& choice, bool tuned = false);

 private:
  const Program& program_;
  Plan plan_;
  EngineOptions options_;
  std::map<Choice, Program> prepared_;
};

}  // namespace pointmill
