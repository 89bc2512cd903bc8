#pragma once

#include <array>

#include "backend/cuda/device/scan_arguments.h"
#include "backend/cuda/runtime/cache.h"
#include "backend/cuda/runtime/gpu.h"

namespace pointmill::cuda {

/// They depend on neither the model nor the recipe, so a card compiles them once.
constexpr const char* scan_kernels_source =
    "#include \"scan_draw.cuh\"\n"
    "#include \"scan_points.cuh\"\n"
    "#include \"scan_sort.cuh\"\n"
    "#include \"scan_vote.cuh\"\n";

/// How many there are of each thing in a round.
struct RoundSizes {
  unsigned ballots = 0;
  unsigned buckets = 0;
  unsigned chunks = 0;
};

/// The kernels that label a scan. Everything here needs a GpuScope, and no launch waits.
class ScanKernels {
 public:
  ScanKernels(const Gpu& gpu, const CacheEntries& carried);

  /// Fills the scan's order, for which it may take the other array, and lists the cells.
  void sort(CellSort& sort, Handle stream) const;
  void admit(const Admission& admission, Handle stream) const;
  /// Fills the round's rows and the sizes of its chunks.
  void draw(const DrawnRound& round, const RoundSizes& sizes, Handle stream) const;
  /// `largest` is the most rows that one of the chunks has.
  void make_features(const ChunkBatch& batch, unsigned chunks, unsigned largest,
                     Handle stream) const;
  void cast_votes(const ChunkBatch& batch, unsigned chunks, unsigned largest, Handle stream) const;
  void settle(const SettlingByPlace& settling, Handle stream) const;
  void settle(const SettlingByRow& settling, Handle stream) const;

 private:
  void launch(const char* name, std::array<unsigned, 2> blocks, const void* argument,
              Handle stream) const;

  Resource module_;
};

}  // namespace pointmill::cuda
