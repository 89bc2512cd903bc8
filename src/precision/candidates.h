#pragma once

#include <compare>
#include <functional>
#include <vector>

#include "engine/build.h"
#include "precision/plan.h"

namespace pointmill {

/// A precision for each layer of a plan.
using Choice = std::vector<Precision>;

struct LayerChange {
  std::size_t layer;
  Precision precision;
  auto operator<=>(const LayerChange&) const = default;
};

/// Fills a GPU's kernel cache on all cores. Open layers get the device's default precision.
void compile_ahead(std::vector<Program> programs, Device device);

/// Makes the programs and engines of one calibrated plan under any choice.
class Candidates {
 public:
  /// The program must outlive it.
  Candidates(const Program& program, Plan plan, const EngineOptions& options);

  const Program& program() const { return program_; }
  const Plan& plan() const { return plan_; }
  const EngineOptions& options() const { return options_; }

  Program apply(const Choice& choice) const;
  /// Tuning takes longer than a trial does, so it is for the final figures.
  Engine compile(const Choice& choice, bool tuned = false) const;
  /// Calls `use` in order. Engines are made side by side, and never while one is used.
  void for_each_engine(const std::vector<Choice>& choices,
                       const std::function<void(std::size_t index, const Engine&)>& use) const;

 private:
  const Program& program_;
  Plan plan_;
  EngineOptions options_;
};

}  // namespace pointmill
