#pragma once

#include <string>
#include <vector>

#include "pointmill/engine.h"
#include "pointmill/inspect.h"

namespace pointmill {

struct Latency {
  double median_microseconds = 0;
  double p99_microseconds = 0;
  int calls = 0;
};

struct Timing {
  Latency device;        ///< With inputs and outputs resident on the device.
  Latency host_to_host;  ///< `Context::run`, with its copies.
};

/// Times calls on `batch`, which is in host memory, for about `seconds` after a warm-up.
/// A call starts only when the one before has finished.
Timing measure(const Engine& engine, const BatchView& batch, double seconds = 1);

struct StageTiming {
  StageReport stage;
  double microseconds = 0;  ///< The median time that it adds to a call on the device.
  double share_of_ceiling = 0;
};

struct Profile {
  std::vector<StageTiming> stages;  ///< Empty on the reference device.
  /// Multiply-adds a second: what a GPU is rated for at its highest clock, or what the engine's CPU
  /// threads reach on one wide layer.
  double ceiling = 0;
};

Profile profile(const Engine& engine, const BatchView& batch, double seconds = 1);

}  // namespace pointmill
