#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "pointmill/engine.h"

namespace pointmill {

/// Several members, such as small scans, whose batches run as one. All arrays are in host memory.
/// Beside the points, the batches may all have a voxel model's cells.
struct SharedBatches {
  /// Waits for the scores, and throws if they are spoilt.
  using Submit = std::function<void(const BatchView&, std::span<float> scores)>;

  std::size_t members = 0;
  /// On a thread for each member. What it throws ends that member alone, and is dropped.
  std::function<void(std::size_t member, const Submit&)> work;
  /// On the caller's thread. It returns the clouds whose scores are spoilt. What it throws ends
  /// every member.
  std::function<std::vector<std::int64_t>(const BatchView&, std::span<float> scores)> run;
  std::int64_t batch_rows = 0;  ///< A batch has no more, unless it is a single member's.
  int threads = 1;              ///< How many members work at once.
};

/// A batch runs when every member has submitted or ended, and holds them in their order. So which
/// clouds meet does not depend on timing.
void share_batches(const SharedBatches& shared);

}  // namespace pointmill
