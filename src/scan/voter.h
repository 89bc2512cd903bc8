#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "batch/point_ring.h"
#include "pointmill/engine.h"
#include "scan/schedule.h"
#include "scan/tiled_scan.h"

namespace pointmill {

struct GpuQueue;

/// A per-point classifier, and how to feed it.
struct NetworkRunner {
  /// Starts to write a row of scores for each row of features. All are in the memory of `device`.
  std::function<void(const BatchView&, std::span<float> scores, void* stream)> enqueue;
  /// Throws if anything that was enqueued went wrong.
  std::function<void(void* stream)> check;
  Device device;
  bool ignores_duplicates = false;
  std::int64_t batch_rows = 0;  ///< A batch has no more, unless it is a single chunk.
  int threads = 1;              ///< For the work on the host.
  bool in_bands = false;        ///< Keeps a scan on the host even if a GPU has room for it.
  std::shared_ptr<const GpuQueue> queue;  ///< Without one, a GPU's is opened for the scan.
  bool on_disk = false;      ///< Sorts a scan on a disk even if memory has room for it.
  bool has_softmax = false;  ///< Whether its scores are probabilities already.
  /// Expects batches of at most so many rows and clouds, and returns what they will take of the
  /// host's memory. `afresh` first drops a workspace that may be larger. It may be empty.
  std::function<std::int64_t(std::int64_t rows, std::int64_t clouds, bool afresh)> reserve;
  /// For a recipe with a grid, in place of `enqueue`: all is in host memory, and it waits.
  std::function<void(const BatchView&, std::span<float> scores)> run;
};

/// What a voter works with. All of it outlives the voter.
struct Election {
  const TiledScan& scan;
  const Schedule& schedule;
  const NetworkRunner& network;
  const LabelOptions& options;

  bool sums_probabilities() const { return options.probabilities || options.entropy; }
};

/// The steps of labelling that are taken for each row, on one kind of device. A voter holds points
/// and their votes in a ring of `Schedule::band` entries.
class Voter {
 public:
  virtual ~Voter() = default;

  virtual const PointRing& ring() const = 0;

  /// Replaces the chunks with those of `jobs`, and returns how many rows each has.
  virtual std::span<const std::uint32_t> draw(std::span<const Job> jobs) = 0;

  /// Starts a batch of the chunks from `first` on, one for each entry of `offset`: it makes their
  /// features, runs the network and counts the votes. `offset` lasts until `finish`.
  virtual void start(std::size_t first, std::span<const std::int64_t> offset) = 0;

  /// Waits for the batch. If scores were not finite, it returns the first place of the first chunk
  /// that had any.
  virtual std::optional<std::uint32_t> finish() = 0;
};

}  // namespace pointmill
