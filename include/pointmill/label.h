#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pointmill/engine.h"
#include "pointmill/frame.h"
#include "pointmill/recipe.h"
#include "pointmill/scan.h"
#include "pointmill/step_seconds.h"

namespace pointmill {

struct LabelOptions {
  std::uint64_t seed = 0;
  /// Called on the caller's thread with the share of the work that is done. Throw to cancel.
  std::function<void(double)> progress;
  bool probabilities = false;  ///< Whether to fill that part of Labels, as is the next.
  bool entropy = false;
  /// For a voxel model: passes until every point has been seen, whatever the recipe says.
  bool fragments = false;
};

/// An entry for each point of a scan, in its order. Copies share the entries, which last as long as
/// any of them. Past the scan's limit of memory, they are in a mapped temporary file.
struct Labels {
  struct Storage;

  std::span<const std::int32_t> prediction;  ///< -1 where a coordinate or a feature is not finite.
  /// The share of the point's votes that its class won. For a voxel model, its probability.
  std::span<const float> confidence;
  /// [points, classes]: the mean of the model's softmax over the point's votes. Zeros where there
  /// is no prediction. Empty unless asked for, as is the next.
  std::span<const float> probabilities;
  std::span<const float> entropy;     ///< Of those, in nats. NaN where there is no prediction.
  std::vector<std::string> notes;     ///< What was assumed about the scan.
  std::vector<std::string> warnings;  ///< Why the labels may be poor.
  std::shared_ptr<const Storage> storage;
  std::optional<StepSeconds> seconds;  ///< For a voxel model.

  /// To stay within the limit, call it after every few megabytes that you read. Nothing is lost.
  void release() const;
};

/// A scan that is measured, and checked against a recipe. That needs no engine, so it can be done
/// while one loads. Immutable: copies share it.
class PreparedScan {
 public:
  /// 0 threads takes every core that the process may use.
  PreparedScan(const Recipe& recipe, const Scan& scan, const FrameOptions& frame = {},
               int threads = 0);

 private:
  friend struct detail::ScanAccess;
  struct Data;
  std::shared_ptr<const Data> data_;
};

/// Sorts the points into windows, draws the chunks, runs the engine and counts the votes, all on
/// the engine's device. One seed gives the same chunks on any device, and the same bytes at any
/// thread count.
Labels label_scan(const Engine& engine, const PreparedScan& scan, const LabelOptions& options = {});
/// Fits the recipe and prepares the scan first, on the engine's number of threads.
Labels label_scan(const Engine& engine, const Recipe& recipe, const Scan& scan,
                  const LabelOptions& options = {});

}  // namespace pointmill
