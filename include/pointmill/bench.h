#pragma once

#include <string>
#include <vector>

#include "pointmill/engine.h"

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

}  // namespace pointmill
