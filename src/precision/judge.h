#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "precision/candidates.h"
#include "precision/fidelity.h"

namespace pointmill {

/// In FP32, or as the program simulates.
Outputs run_on_cpu(const Program& program, const Samples& samples, int threads);

struct Trial {
  Outputs outputs;
  std::optional<Overflow> overflow;
};
/// Runs a planned program in place of the device.
using TrialRunner = std::function<Trial(const Program& planned, const Samples& samples)>;

struct Verdict {
  Comparison comparison;
  std::optional<Overflow> overflow;
  bool passes = false;
};

/// Holds choices against FP32 on the held-out clouds. It remembers its results.
class Judge {
 public:
  /// The candidates and the samples must outlive it.
  Judge(Candidates& candidates, const Samples& held_out, const Budget& budget, bool classes,
        TrialRunner runner = {});

  const Budget& budget() const { return budget_; }

  /// By the device's own kernels on all of the clouds. An overflow fails, and never falls back.
  const Verdict& verdict(const Choice& choice);

  /// A layer's sensitivity: simulated on some of the clouds, with every other layer in FP32.
  const Comparison& alone(std::size_t layer, Precision precision);
  /// Finds many of those side by side. `report` hears how many are done, on the caller's thread.
  void try_alone(std::span<const LayerChange> changes,
                 const std::function<void(std::size_t)>& report = {});
  /// A sensitivity as one number that adds up over layers, and is smoother than a count of labels.
  double harm(std::size_t layer, Precision precision);

  /// "99.62% of labels agree, ...": the figures that the budget limits.
  std::string describe(const Comparison& comparison, Margins margins) const;

 private:
  Trial run(const Choice& choice);
  Comparison simulate(LayerChange change, int threads) const;

  Candidates& candidates_;
  const Samples& held_out_;
  Budget budget_;
  bool classes_;
  TrialRunner runner_;
  Outputs fp32_;
  Samples probe_;
  Outputs probe_fp32_;
  std::map<Choice, Verdict> verdicts_;
  std::map<LayerChange, Comparison> sensitivities_;
};

}  // namespace pointmill
