#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "program/program.h"

namespace pointmill {

/// Clouds in host memory, with all that a model takes for them.
struct Samples {
  struct Input {
    int channels = 0;
    bool per_point = true;
    bool holds_cells = false;
    std::vector<float> values;
  };
  std::vector<Input> inputs;         ///< In the program's order.
  std::vector<std::int64_t> offset;  ///< Each cloud's end.
  std::vector<std::int32_t> truth;   ///< Each point's class, or -1.

  /// No clouds yet.
  static Samples for_inputs_of(const Program& program);
  Samples without_clouds() const;

  std::int64_t clouds() const { return std::ssize(offset); }
  std::int64_t points() const { return first_point(clouds()); }
  std::int64_t first_point(std::int64_t cloud) const { return cloud == 0 ? 0 : offset[cloud - 1]; }
  std::int64_t size_of(std::int64_t cloud) const { return offset[cloud] - first_point(cloud); }
  bool has_truth() const;

  void append(const Samples& from, std::int64_t cloud);
  /// A cloud of these points, which are counted from the start of `cloud`.
  void append(const Samples& from, std::int64_t cloud, const std::vector<std::int64_t>& points);
};

/// `wanted` of the numbers below `count`, or all of them, evenly spread and rising.
std::vector<std::int64_t> spread(std::int64_t count, std::int64_t wanted);

/// `wanted` of some voxels, or all of them, that lie together. `cells` is [voxels, 3].
std::vector<std::int64_t> crop(std::span<const float> cells, std::int64_t wanted);

/// Whole clouds, evenly spread, of about so many points together. There is at least one.
Samples some_of(const Samples& samples, std::int64_t points);

/// Real data in a given shape, for timing: clouds and their points are thinned or repeated.
/// Voxels keep their neighbours: they are cropped, or repeated side by side.
Samples workload_from(const Samples& samples, std::int64_t points, std::int64_t clouds);

/// A matrix for each output of a program.
using Outputs = std::vector<std::vector<float>>;

/// A call on all of the samples, which must outlive it, with arrays for its results.
class SampleCall {
 public:
  SampleCall(const Program& program, const Samples& samples);
  /// Only these outputs are written. The others stay empty.
  SampleCall(const Program& program, const Samples& samples, const std::vector<bool>& wanted);
  SampleCall(const SampleCall&) = delete;
  SampleCall& operator=(const SampleCall&) = delete;

  Call call;
  Outputs outputs;

 private:
  std::vector<const float*> input_pointers_;
  std::vector<float*> output_pointers_;
};

}  // namespace pointmill
