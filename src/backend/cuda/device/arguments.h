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

// Searches among positions use a tree of two levels: buckets of 32 rows, and runs of 32 buckets.
constexpr int bucket_rows = 32;
constexpr int tree_slot_bytes = 720;  // For each bucket. See Tree.
constexpr int tree_threads = 512;
constexpr int search_warps = 8;    // In a block. Each takes one query.
constexpr int few_neighbours = 4;  // Up to so many are picked one by one, with no sort.
constexpr int sampler_threads = 1024;
constexpr int sampler_held_rows = 4096;  // A cloud of up to so many is sampled in registers.
// Searches among features take the rows in tiles, and list a query's candidates in shared memory.
constexpr int feature_tile_rows = 64;
constexpr int feature_warps = 4;
constexpr int most_candidates = 128;

// Voxels.
constexpr int grid_threads = plan_threads;  // In a block that makes a grid or a curve.
constexpr int most_grid_blocks = 256;
constexpr int most_jobs = 16;  // So many curves, or taps, are made side by side in one kernel.
constexpr int radix_digits = 256;
constexpr int taps_threads = 128;
constexpr int spread_rows = 8;  // A group's rows when each warp takes two.
constexpr int tap_rows = 32;    // So many rows have their indices together, tap after tap.

// A block of weights is a product's B operand. These give the place in it, counted in numbers, of
// the weight from input k to output n, for a block that is `width` outputs wide.
#ifdef __CUDACC__
#define POINTMILL_LAYOUT __host__ __device__ constexpr int
#else
#define POINTMILL_LAYOUT constexpr int
#endif

/// Matrices of 8 outputs by 8 inputs, which wgmma and ldmatrix both read.
POINTMILL_LAYOUT half_place(int k, int n, int width) {
  return k / 16 * 16 * width + n / 8 * 128 + k / 8 % 2 * 64 + n % 8 * 8 + k % 8;
}

/// The inputs of a product, for operands of so many bytes: an instruction takes at least 32.
POINTMILL_LAYOUT padded_depth(int channels, int bytes) {
  const int step = bytes == 1 ? 2 * channel_step : channel_step;
  return (channels + step - 1) / step * step;
}

/// Among 16 inputs of 8 bits, those that one lane holds are adjacent.
POINTMILL_LAYOUT byte_in_16(int k) { return k % 8 / 2 * 4 + k / 8 % 2 * 2 + k % 2; }

/// Matrices of 8 outputs by 16 inputs.
POINTMILL_LAYOUT byte_place(int k, int n, int width) {
  return k / 32 * 32 * width + n / 8 * 256 + k / 16 % 2 * 128 + n % 8 * 16 + byte_in_16(k);
}

/// A lane's four outputs of every 16 are adjacent.
POINTMILL_LAYOUT fp32_place(int k, int n, int width) {
  return k * width + n / 16 * 16 + n % 8 / 2 * 4 + n / 8 % 2 * 2 + n % 2;
}

/// A lane's operands of two instructions are adjacent.
POINTMILL_LAYOUT tf32_place(int k, int n, int width) {
  return k / 8 * 8 * width + n / 16 * 128 + n % 8 * 16 + k % 8 / 2 * 4 + n / 8 % 2 * 2 + k % 2;
}

/// A tile of features in FP16, and two bounds on the square of each row's length.
POINTMILL_LAYOUT feature_tile_bytes(int channels) {
  return feature_tile_rows * ((channels + 31) / 32 * 64 + 8);
}
/// Those of a warp: as many as leave it registers for the rest.
POINTMILL_LAYOUT feature_queries(int channels, int count) {
  return channels <= 128 && count <= 32 ? 32 : 16;
}

/// Where the parts of a grid are, in bytes. It has room for a voxel for each point, and begins with
/// its clouds' starts.
struct GridLayout {
  long long points;
  long long clouds;
  long long depths = (clouds + 1) * 8;  ///< Of each cloud's curves, and then the largest.
  long long shares = depths + (clouds + 1) * 8;
  long long keys = shares + 4LL * most_grid_blocks * radix_digits;
  long long sources = keys + points * 8;  ///< On the finest level, each voxel's point.
  long long table = sources + (points + 1) / 2 * 8;
  long long slots = points + points / 2 + 1;  ///< Most stay free, as voxels share their bricks.
  long long size = table + slots * 24;
};

/// Zero means no fault, so minima are kept as the maxima of inverted numbers.
struct Status {
  unsigned long long inverted_overflow;  ///< ~(layer << 32 | cloud), counting products.
  unsigned non_finite_clouds;
  unsigned inverted_first_non_finite;
  long long bad_entry;  ///< Its index plus one.
  long long bad_value;
  long long bad_previous;
  long long bad_points;
  unsigned long long inverted_bad_cell;  ///< ~(CellFault << 32 | point)
  unsigned barriers[most_jobs];          ///< For teams of blocks.
  int voxels[17];  ///< How many the last call had, on each level after the first.
};

struct alignas(8) CloudStart {
  int row;
  int tile;
};

struct Batch {
  int points;
  int clouds;
  CloudStart* starts;    ///< One more than there are clouds. All zero if the offsets are bad.
  unsigned* non_finite;  ///< A flag for each cloud,
  unsigned* overflowed;  ///< and another.
  Status* status;
  const CloudStart* query_starts;  ///< Of a search's queries. In a network, they are `starts`.
  int first_layer;  ///< What the kernel counts its layers from, so that like stages share one.
};

/// Every kernel takes a Launch, a Batch, and the addresses of its buffers.
struct Launch {
  const char* constants;  ///< The kernel's packed weights.
  int groups;             ///< The groups of a block that work on tiles.
  int block_chunks;       ///< A block's share of a pooled product's channels, in chunks of 64.
  bool polls;     ///< Whether a per-cloud linear watches for its input, and waits for no kernel.
  bool local;     ///< Whether a search counts its indices from their cloud's start.
  unsigned zero;  ///< One that the compiler cannot see.
};

}  // namespace pointmill::cuda
