#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pointmill/options.h"

namespace pointmill {

struct StagedProgram;

/// One batch. Sizes agree with the program; the entries of `offset` are not yet checked.
struct Call {
  std::int64_t points = 0;
  std::int64_t clouds = 0;
  const std::int64_t* offset = nullptr;
  std::span<const float* const> inputs;  ///< In the program's order.
  std::span<float* const> outputs;       ///< Null skips one.
  /// Whether `enqueue` may wait for the device to count voxels, and so need room for those alone.
  bool may_wait = false;
};

/// The first layer whose input left the range of its precision, and the first cloud where it did.
struct Overflow {
  std::string layer;
  Precision precision = Precision::fp16;
  std::int64_t cloud = 0;
};

/// What went wrong without stopping the calls. Worse faults are thrown.
struct Faults {
  std::int64_t non_finite_clouds = 0;  ///< Their results are NaN.
  std::int64_t first_non_finite_cloud = 0;
  std::optional<Overflow> overflow;  ///< Never for a cloud whose input is not finite.
  /// From `run` only: every cloud that overflowed, in order. Their results are wrong.
  std::vector<std::int64_t> overflowed_clouds;
};

/// A workspace, and the means to run on it. One thread uses it at a time.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual void reserve(std::int64_t points, std::int64_t clouds) = 0;
  /// The call's arrays are in host memory. It waits.
  virtual Faults run(const Call& call) = 0;
  /// The call's arrays are in the device's memory. Its faults are kept for `check`.
  virtual void enqueue(const Call& call, void* stream) = 0;
  virtual Faults check(void* stream) = 0;
  /// Microseconds on the device for a call that is in host memory. Each of the samples is the mean
  /// of `burst` runs, one after the other.
  virtual std::vector<double> time(const Call& call, int samples, int burst) = 0;
  /// The median microseconds that each stage adds to such a run. Empty if there are no stages.
  virtual std::vector<double> time_stages(const Call& /*call*/, int /*calls*/) { return {}; }
};

/// A program compiled for one device. Immutable, and outlives its runners.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual std::string hardware() const = 0;
  /// Multiply-adds a second that the hardware is rated for, or 0 if that is not known.
  virtual double rated_speed() const { return 0; }
  /// Null for a back end that does not fuse.
  virtual const StagedProgram* staged() const { return nullptr; }
  virtual std::unique_ptr<Runner> make_runner() const = 0;
};

}  // namespace pointmill
