#pragma once

#include <cstdint>
#include <vector>

#include "base/thread_pool.h"
#include "pointmill/label.h"
#include "scan/chunks.h"
#include "scan/tiled_scan.h"

namespace pointmill {

/// Counts votes and turns them into labels. Windows come row by row, so it holds counts only for
/// the band of places that they are passing through.
class VoteCounter {
 public:
  /// `labels` has an entry for each row of the scan's table.
  VoteCounter(const TiledScan& scan, int classes, Labels& labels, ThreadPool& pool);

  /// Prepares for votes from the grid's windows `first` to `last`, inclusive. Earlier windows have
  /// cast all of theirs.
  void open(std::size_t first, std::size_t last);

  /// Each row votes for its highest score, the lowest class among equals. Any thread may call it.
  /// Returns false if a score is not finite.
  bool cast(const Chunk& chunk, const float* scores);

  void finish() { settle(std::ssize(scan_.grid().order)); }

 private:
  /// Labels and forgets the places below `end`.
  void settle(std::int64_t end);

  const TiledScan& scan_;
  std::int64_t classes_;
  Labels& labels_;
  ThreadPool& pool_;
  std::vector<std::uint32_t> lowest_;  ///< The lowest place in each window or any later one.
  std::int64_t settled_ = 0;           ///< The place at which `counts_` starts.
  std::vector<std::uint32_t> counts_;
};

}  // namespace pointmill
