#pragma once

// A cloud's positions, sorted along a space-filling curve and boxed in two levels. The order within
// a cell varies from run to run, but the tree only spares a search the rows that cannot matter.

#include "search_basics.cuh"

namespace pointmill::cuda {

/// Missing channels are 0. `w` is free.
template <int Channels>
POINTMILL_DEVICE float4 load_position(const float* rows, long long row) {
  const auto channel = [&](int c) {
    return c < Channels ? finite_or_zero(rows[row * Channels + c]) : 0;
  };
  return {channel(0), channel(1), channel(2), 0};
}

POINTMILL_DEVICE unsigned distance_between(float4 a, float4 b) {
  const float x = a.x - b.x;
  return __float_as_uint(add_square(add_square(__fmul_rn(x, x), a.y - b.y), a.z - b.z));
}

struct Box {
  float4 low;
  float4 high;

  static POINTMILL_DEVICE Box empty() {
    const float far = infinity();
    return {{far, far, far, 0}, {-far, -far, -far, 0}};
  }

  POINTMILL_DEVICE void join(const Box& other) {
    low = {fminf(low.x, other.low.x), fminf(low.y, other.low.y), fminf(low.z, other.low.z), 0};
    high = {fmaxf(high.x, other.high.x), fmaxf(high.y, other.high.y), fmaxf(high.z, other.high.z),
            0};
  }

  /// That of all the warp's boxes.
  POINTMILL_DEVICE Box over_warp() const {
    // Integers that order as the floats do, and back.
    const auto flip = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    const auto least = [&](float x) {
      return __int_as_float(flip(__reduce_min_sync(all_lanes, flip(__float_as_int(x)))));
    };
    return {{least(low.x), least(low.y), least(low.z), 0},
            {-least(-high.x), -least(-high.y), -least(-high.z), 0}};
  }

  /// No position in it has a lower squared distance.
  POINTMILL_DEVICE unsigned reach(float4 p) const {
    return distance_between(p, {fminf(fmaxf(p.x, low.x), high.x), fminf(fmaxf(p.y, low.y), high.y),
                                fminf(fmaxf(p.z, low.z), high.z), 0});
  }
};

/// One cloud's part of a buffer that has `tree_slot_bytes` for each of the level's runs of rows.
struct Tree {
  int first;  ///< The cloud's first row.
  int rows;
  int buckets;
  float4* points;  ///< `w` holds the row in the cloud.
  Box* boxes;
  Box* run_boxes;               ///< Of 32 buckets each.
  unsigned* words;              ///< A scratch word for each row,
  unsigned long long* records;  ///< and a record for each bucket.

  template <int Size>
  POINTMILL_DEVICE Tree(float* buffer, Level<Size> level, int cloud)
      : first(level.first(cloud)), rows(level.count(cloud)), buckets(divide_up(rows, bucket_rows)) {
    const long long slot = level.template first_run<bucket_rows>(cloud);
    points = reinterpret_cast<float4*>(buffer + slot * (tree_slot_bytes / 4));
    boxes = reinterpret_cast<Box*>(points + buckets * bucket_rows);
    run_boxes = boxes + buckets;
    words = reinterpret_cast<unsigned*>(run_boxes + buckets);
    records = reinterpret_cast<unsigned long long*>(words + buckets * bucket_rows);
  }
};

/// Halves the longest side so many times.
POINTMILL_DEVICE int cell_of(float4 p, const Box& bounds, int halvings) {
  float3 place{p.x - bounds.low.x, p.y - bounds.low.y, p.z - bounds.low.z};
  float3 side{bounds.high.x - bounds.low.x, bounds.high.y - bounds.low.y,
              bounds.high.z - bounds.low.z};
  int cell = 0;
  const auto halve = [&](float& own, float& length) {
    length *= 0.5F;
    const bool upper = own > length;
    own -= upper ? length : 0;
    cell = 2 * cell + upper;
  };
  for (int step = 0; step < halvings; ++step) {
    if (side.x >= side.y && side.x >= side.z) {
      halve(place.x, side.x);
    } else if (side.y >= side.z) {
      halve(place.y, side.y);
    } else {
      halve(place.z, side.z);
    }
  }
  return cell;
}

/// Turns counts into where each starts. The whole block calls it.
POINTMILL_DEVICE void counts_to_starts(unsigned* counts, int cells) {
  __shared__ unsigned warp_totals[tree_threads / warp_threads];
  const int each = divide_up(cells, tree_threads);
  const int begin = min(cells, static_cast<int>(threadIdx.x) * each);
  const int end = min(cells, begin + each);
  unsigned own = 0;
  for (int cell = begin; cell < end; ++cell) own += counts[cell];
  unsigned through = own;
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const unsigned before = __shfl_up_sync(all_lanes, through, distance);
    if (lane() >= distance) through += before;
  }
  if (lane() == warp_threads - 1) warp_totals[threadIdx.x / warp_threads] = through;
  __syncthreads();
  unsigned start = through - own;
  for (int warp = 0; warp < threadIdx.x / warp_threads; ++warp) start += warp_totals[warp];
  for (int cell = begin; cell < end; ++cell) {
    const unsigned count = counts[cell];
    counts[cell] = start;
    start += count;
  }
}

/// The block's threads share them out. `w` holds the row.
template <int Channels, typename Use>
POINTMILL_DEVICE void each_position(const float* rows, const Tree& tree, Use use) {
#pragma unroll 4
  for (int row = threadIdx.x; row < tree.rows; row += tree_threads) {
    float4 position = load_position<Channels>(rows, tree.first + row);
    position.w = __int_as_float(row);
    use(position);
  }
}

/// A block takes a cloud.
template <int Channels, int Size>
POINTMILL_DEVICE void build_tree(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  constexpr int warps = tree_threads / warp_threads;
  constexpr int near_cells = 4096;
  __shared__ Box warp_boxes[warps];
  __shared__ unsigned near_counts[near_cells];
  wait_and_start_next();
  const Tree tree(buffers[1], Level<Size>{batch.starts}, blockIdx.x);
  if (tree.rows == 0) return;
  const int warp = threadIdx.x / warp_threads;
  const int halvings = 31 - __clz(tree.rows);
  const int cells = 1 << halvings;
  unsigned* counts = cells <= near_cells ? near_counts : tree.words;
  for (int cell = threadIdx.x; cell < cells; cell += tree_threads) counts[cell] = 0;

  Box bounds = Box::empty();
  each_position<Channels>(buffers[0], tree, [&](float4 position) {
    bounds.join({position, position});
  });
  bounds = bounds.over_warp();
  if (lane() == 0) warp_boxes[warp] = bounds;
  __syncthreads();
  bounds = warp_boxes[lane() % warps].over_warp();

  each_position<Channels>(buffers[0], tree, [&](float4 position) {
    atomicAdd(counts + cell_of(position, bounds, halvings), 1);
  });
  __syncthreads();
  counts_to_starts(counts, cells);
  __syncthreads();
  each_position<Channels>(buffers[0], tree, [&](float4 position) {
    tree.points[atomicAdd(counts + cell_of(position, bounds, halvings), 1)] = position;
  });
  __syncthreads();

#pragma unroll 4
  for (int bucket = warp; bucket < tree.buckets; bucket += warps) {
    const float4 position = tree.points[min(bucket * bucket_rows + lane(), tree.rows - 1)];
    const Box box = Box{position, position}.over_warp();
    if (lane() == 0) tree.boxes[bucket] = box;
  }
  __syncthreads();
  for (int run = warp; run * warp_threads < tree.buckets; run += warps) {
    const Box box = tree.boxes[min(run * warp_threads + lane(), tree.buckets - 1)].over_warp();
    if (lane() == 0) tree.run_boxes[run] = box;
  }
}

}  // namespace pointmill::cuda
