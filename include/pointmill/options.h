#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

enum class DeviceKind {
  automatic,  ///< A usable GPU, else the CPU.
  cpu,
  cuda,
  reference,  ///< Slow and obvious, in float64: for checking the others.
};

struct Device {
  DeviceKind kind = DeviceKind::automatic;
  int index = 0;
};

/// The format of the operands of matrix products. Sums and all other arithmetic are FP32.
enum class Precision {
  automatic,  ///< FP16 on a GPU, FP32 on a CPU. It falls back to a wider one on overflow.
  fp32,
  tf32,
  bf16,
  fp16,
  // These need calibration: see pointmill/build.h.
  fp8,  ///< E4M3FN
  int8,
  e5m2,
};

struct EngineOptions {
  Device device;
  Precision precision = Precision::automatic;
  int threads = 0;                          ///< 0 takes every core that the process may use.
  std::vector<std::string> skipped_passes;  ///< Names as `inspect` prints them, or "all".
};

/// Reads "auto", "cpu", "cuda", "cuda:N" or "reference".
Device parse_device(std::string_view text);
Precision parse_precision(std::string_view text);
std::string to_string(Device device);
std::string to_string(Precision precision);

}  // namespace pointmill
