#pragma once

#include <functional>
#include <vector>

#include "engine/call.h"
#include "precision/plan.h"
#include "program/precision.h"
#include "program/stages.h"

namespace pointmill {

inline int bits_of(Precision precision) {
  return precision == Precision::fp32 ? 32 : bits(format_of(precision));
}

/// Stands in for the clock, in tests: the microseconds of one stage.
using StageTimer = std::function<double(const Program& program, const Stage& stage)>;

/// Times engines against one of them, in turns, so that a busy or warming machine slows both alike.
class Race {
 public:
  /// The workload must outlive it.
  Race(const Engine& base, const Program& program, const Samples& workload, StageTimer timer);

  struct Times {
    double base = 0;  ///< Microseconds for a call.
    double other = 0;

    double gain() const { return base > 0 ? 1 - other / base : 0; }
  };
  /// A noisy race goes on for longer while it shows less than `hoped_gain`.
  Times against(const Engine& other, double hoped_gain = 0);

  struct LayerTime {
    int stage = -1;           ///< The first that computes it.
    double microseconds = 0;  ///< Its share, by multiply-adds, of all that do.
  };
  struct Breakdown {
    std::vector<LayerTime> layers;
    double microseconds = 0;
  };
  Breakdown break_down(const Engine& engine, const Plan& plan);

 private:
  std::vector<double> stage_times(const detail::ContextState& context) const;
  bool laps_have_stages() const;
  std::vector<double> lap(const detail::ContextState& context) const;

  detail::ContextState base_;
  SampleCall bound_;
  StageTimer timer_;
  double estimate_ = 0;  ///< The microseconds of one call.
};

}  // namespace pointmill
