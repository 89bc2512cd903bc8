#pragma once

// What the host and the kernels agree on. NVRTC compiles this too, so it includes nothing.

namespace pointmill::cuda {

constexpr int warp_threads = 32;
constexpr int group_threads = 128;  // A warpgroup: the four warps that issue one wgmma.
constexpr int max_groups = 2;       // In a block. Two leave each thread all 255 registers.
constexpr int warp_rows = 16;       // The tensor cores' M for each warp.
constexpr int tile_rows = 64;       // A group's rows, all of one cloud.
constexpr int channel_step = 16;    // The tensor cores' K. Widths are padded to it.
constexpr int control_bytes = 256;  // The start of shared memory, for barriers.
constexpr int max_ring_slots = 8;
constexpr int max_pass_tiles = 8;

// A block of a per-cloud linear makes 16 channels for 8 clouds: one mma.sync's M and N.
constexpr int cloud_block_channels = 16;
constexpr int cloud_block_clouds = 8;
constexpr int cloud_warp_depth = 64;  // The input channels that a warp takes at a time.

constexpr int plan_threads = 256;
constexpr int sum_lanes = 16;  // Threads that share the partial sums of one channel of one cloud.

/// Zero means no fault, so minima are kept as the maxima of inverted numbers.
struct Status {
  unsigned long long inverted_overflow;  ///< ~(layer << 32 | cloud)
  unsigned non_finite_clouds;
  unsigned inverted_first_non_finite;
  long long bad_entry;  ///< Its index plus one.
  long long bad_value;
  long long bad_previous;
  long long bad_points;
};

struct alignas(8) CloudStart {
  int row;
  int tile;
};

/// Every kernel's first parameter.
struct Batch {
  int points;
  int clouds;
  CloudStart* starts;    ///< One more than there are clouds. All zero if the offsets are bad.
  unsigned* non_finite;  ///< A flag for each cloud.
  Status* status;
  const char* constants;  ///< This kernel's packed weights.
};

}  // namespace pointmill::cuda
