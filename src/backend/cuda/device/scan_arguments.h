#pragma once

// What the host and the kernels that label a scan agree on. NVRTC compiles this too.

#include "batch/draw.h"

namespace pointmill::cuda {

constexpr int scan_threads = 512;
// Slots are sorted into buckets of about this many, and each then counts those ahead of it there.
constexpr unsigned bucket_slots = 8;

/// The points that windows are passing over. A place's entry is its remainder by `size`.
struct PointRing {
  unsigned size;
  int channels;
  int classes;
  unsigned* indices;  ///< Among the finite points.
  double* positions;  ///< x and y.
  float* features;
  unsigned* counts;
  const int* centred_axes;  ///< For each channel: where it is centred on the window, or -1.
};

/// Members of a window that have consecutive places.
struct Stretch {
  unsigned first_member;
  unsigned first_place;
  unsigned size;
};

/// One vote of one window.
struct Ballot {
  unsigned job;
  unsigned stream;
  unsigned threshold;  ///< As `draw::copies` takes it. A kernel finds it.
};

/// The chunks of one window. Each `first_` counts through the whole round.
struct WindowJob {
  double centre_x;
  double centre_y;
  unsigned members;
  unsigned padded;  ///< The members, rounded up to whole chunks.
  /// If so, it has one ballot and `padded` slots. If not, it has one chunk with each member once.
  bool shuffled;
  unsigned first_slot, slots;
  unsigned first_stretch, stretches;
  unsigned first_ballot, ballots;
  unsigned first_bucket, buckets;
  unsigned first_chunk;
};

struct alignas(8) Slot {
  unsigned key;
  unsigned place;
};

struct alignas(8) ChunkRow {
  unsigned place;
  unsigned weight;
};

/// Jobs that are drawn together.
struct DrawnRound {
  PointRing ring;
  unsigned chunk;
  bool merge;  ///< Whether the copies of a point in one chunk are a single row.
  unsigned job_count;
  unsigned slot_count;
  const WindowJob* jobs;
  const Stretch* stretches;
  Ballot* ballots;
  unsigned* buckets;  ///< Their sizes, then their starts, and at last their ends.
  Slot* bucketed;
  Slot* sorted;
  ChunkRow* rows;  ///< A chunk's rows start where its slots do.
  unsigned* chunk_sizes;
};

/// Consecutive chunks of a round, as the network sees them.
struct ChunkBatch {
  DrawnRound round;
  unsigned first_chunk;
  const long long* offset;
  float* features;
  float* scores;
  /// ~(chunk << 32 | its first place) of the first chunk whose scores are not finite, or 0.
  unsigned long long* inverted_spoilt;
};

struct Settling {
  PointRing ring;
  unsigned first_entry;
  unsigned points;
  draw::Verdict* verdicts;
};

}  // namespace pointmill::cuda
