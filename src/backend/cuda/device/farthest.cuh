#pragma once

// Farthest-point sampling. A block takes a cloud. Each pick depends on the last, so what counts is
// the number of rounds. In a round every warp proposes its farthest row, and the proposals are
// taken in order for as long as that is sure to be what picking one at a time would do.

#include "point_tree.cuh"

namespace pointmill::cuda {

constexpr int sampler_warps = sampler_threads / warp_threads;

/// A row, and its distance to the nearest pick.
struct alignas(8) Candidate {
  unsigned distance;
  unsigned row;

  /// The farthest of the warp's, and of those the lowest row.
  POINTMILL_DEVICE Candidate over_warp() const {
    const unsigned long long lowest = lowest_of_warp(key_of(~distance, row));
    return {~static_cast<unsigned>(lowest >> 32), static_cast<unsigned>(lowest)};
  }

  /// The highest is picked first.
  POINTMILL_DEVICE unsigned long long key() const { return key_of(distance, ~row); }
};

struct Proposal {
  Candidate best;
  /// `w` holds the most that any row of its warp is from the picks, once this is one of them.
  float4 position;
};

/// A warp keeps some neighbouring rows in its registers.
template <int Channels>
class HeldRows {
 public:
  POINTMILL_DEVICE HeldRows(const Tree& tree, const float* rows) : box_(Box::empty()) {
    const int buckets = divide_up(tree.buckets, sampler_warps);
#pragma unroll
    for (int i = 0; i < each; ++i) {
      const int bucket = threadIdx.x / warp_threads * buckets + min(i, buckets - 1);
      const int place = bucket * bucket_rows + lane();
      points_[i] = tree.points[min(place, tree.rows - 1)];
      nearest_[i] = no_distance;
      box_.join({points_[i], points_[i]});
    }
    box_ = box_.over_warp();
    for (int i = threadIdx.x; i < tree.rows * Channels; i += sampler_threads) {
      copies()[i] = finite_or_zero(rows[i]);
    }
    __syncthreads();
  }

  POINTMILL_DEVICE Box box() const { return box_; }

  POINTMILL_DEVICE void take(float4 pick) {
#pragma unroll
    for (int i = 0; i < each; ++i)
      nearest_[i] = min(nearest_[i], distance_between(pick, points_[i]));
  }

  POINTMILL_DEVICE Proposal propose() const {
    unsigned most = 0;
#pragma unroll
    for (int i = 0; i < each; ++i) most = max(most, nearest_[i]);
    unsigned lowest = ~0U;
#pragma unroll
    for (int i = 0; i < each; ++i) {
      lowest = min(lowest, nearest_[i] == most ? __float_as_uint(points_[i].w) : ~0U);
    }
    const Candidate best = Candidate{most, lowest}.over_warp();
    const float* own = copies() + best.row * Channels;
    float4 position{own[0], Channels > 1 ? own[1] : 0, Channels > 2 ? own[2] : 0, 0};
    unsigned rest = 0;
#pragma unroll
    for (int i = 0; i < each; ++i)
      rest = max(rest, min(nearest_[i], distance_between(position, points_[i])));
    position.w = __uint_as_float(__reduce_max_sync(all_lanes, rest));
    return {best, position};
  }

 private:
  static constexpr int each = sampler_held_rows / sampler_threads;
  static POINTMILL_DEVICE float* copies() { return reinterpret_cast<float*>(shared); }

  float4 points_[each];
  unsigned nearest_[each];
  Box box_;
};

/// For a larger cloud. A lane owns some buckets, and the warp updates those that a pick can reach.
template <int Channels>
class StoredRows {
 public:
  POINTMILL_DEVICE StoredRows(const Tree& tree, const float* rows) : tree_(tree), rows_(rows) {}

  /// Its buckets lie all over the cloud.
  POINTMILL_DEVICE Box box() const { return {Box::empty().high, Box::empty().low}; }

  POINTMILL_DEVICE void take(float4 pick) {
    auto* records = reinterpret_cast<Candidate*>(tree_.records);
    best_ = {0, ~0U};
    for (int first = threadIdx.x / warp_threads; first < tree_.buckets; first += sampler_threads) {
      // Neighbouring buckets go to different warps.
      const int bucket = first + lane() * sampler_warps;
      const bool exists = bucket < tree_.buckets;
      Candidate own{exists ? no_distance : 0, ~0U};
      if (exists && started_) own = records[bucket];
      const bool reached = exists && tree_.boxes[bucket].reach(pick) < own.distance;
      for (unsigned left = __ballot_sync(all_lanes, reached); left != 0; left &= left - 1) {
        const int owner = __ffs(left) - 1;
        const Candidate found = update(first + owner * sampler_warps, pick);
        if (lane() == owner) records[bucket] = own = found;
      }
      if (own.key() > best_.key()) best_ = own;
    }
    started_ = true;
  }

  /// With no bound on its other rows, a round makes one pick.
  POINTMILL_DEVICE Proposal propose() const {
    const Candidate best = best_.over_warp();
    float4 position = load_position<Channels>(rows_, best.row);
    position.w = infinity();
    return {best, position};
  }

 private:
  POINTMILL_DEVICE Candidate update(int bucket, float4 pick) const {
    const int place = bucket * bucket_rows + lane();
    const float4 position = tree_.points[min(place, tree_.rows - 1)];
    const unsigned distance = distance_between(pick, position);
    tree_.words[place] = started_ ? min(tree_.words[place], distance) : distance;
    return Candidate{tree_.words[place], __float_as_uint(position.w)}.over_warp();
  }

  const Tree& tree_;
  const float* rows_;
  Candidate best_{};
  bool started_ = false;
};

template <typename Rows>
POINTMILL_DEVICE void pick_rows(Rows rows, float4 first, int count, int base, int* indices) {
  __shared__ Candidate candidates[sampler_warps];
  __shared__ float4 positions[sampler_warps];
  __shared__ float4 picks[sampler_warps];  // A copy, for warps that are behind when one proposes.
  __shared__ int2 ranks[sampler_warps];    // And how many picks are sure, for all that it knows.
  __shared__ Box boxes[sampler_warps];
  const int warp = threadIdx.x / warp_threads;
  const int other = lane() % sampler_warps;
  const auto propose = [&] {
    const Proposal own = rows.propose();
    if (lane() == 0) candidates[warp] = own.best, positions[warp] = own.position;
  };
  if (threadIdx.x == 0) indices[0] = base;
  if (lane() == 0) boxes[warp] = rows.box();
  rows.take(first);
  propose();
#pragma unroll 1
  for (int done = 1; done < count;) {
    __syncthreads();
    const Candidate own = candidates[warp];
    const float4 position = positions[warp];
    const float4 rival = positions[other];
    // A short cloud's last row is in several warps, of which the first wins.
    const bool ahead = candidates[other].key() + (other < warp) > own.key();
    const bool lowers = distance_between(rival, position) < own.distance;
    const bool leaves_farther = __float_as_uint(rival.w) >= own.distance;
    const int rank = __popc(__ballot_sync(all_lanes, ahead)) / (warp_threads / sampler_warps);
    const bool unsure = __any_sync(all_lanes, ahead & (lowers | leaves_farther));
    if (lane() == 0) picks[warp] = position, ranks[warp] = {rank, unsure ? rank : sampler_warps};
    const unsigned lowering = __ballot_sync(all_lanes, lowers);
    const unsigned reaching = __ballot_sync(all_lanes, boxes[warp].reach(rival) < own.distance);
    __syncthreads();
    const int sure = min(__reduce_min_sync(all_lanes, ranks[other].y), count - done);
    const unsigned picked = __ballot_sync(all_lanes, (lane() == other) & (ranks[other].x < sure));
    if (lane() == 0 && rank < sure) indices[done + rank] = base + own.row;
    done += sure;
#pragma unroll 1
    for (unsigned left = picked & reaching; left != 0;) {
      const int next = 31 - __clz(left);
      left ^= 1U << next;
      rows.take(picks[next]);
    }
    if ((picked & lowering) != 0) propose();
  }
}

template <int Channels, int Size, int Count>
POINTMILL_DEVICE void find_farthest(const Launch& launch, const Batch& batch,
                                    const SearchBuffers& buffers) {
  wait_and_start_next();
  const Tree tree(buffers[1], Level<Size>{batch.starts}, blockIdx.x);
  int* indices = reinterpret_cast<int*>(buffers[3]) + static_cast<long long>(blockIdx.x) * Count;
  const float* rows = buffers[0] + static_cast<long long>(tree.first) * Channels;
  const int base = launch.local ? 0 : tree.first;
  if (tree.rows == 0) {
    for (int pick = threadIdx.x; pick < Count; pick += sampler_threads) indices[pick] = -1;
    return;
  }
  const float4 first = load_position<Channels>(rows, 0);
  if (tree.rows <= sampler_held_rows) {
    pick_rows(HeldRows<Channels>(tree, rows), first, Count, base, indices);
  } else {
    pick_rows(StoredRows<Channels>(tree, rows), first, Count, base, indices);
  }
}

template <int Size, int Count>
POINTMILL_DEVICE void take_first_rows(const Launch&, const Batch&, const Buffers<1>& buffers) {
  wait_and_start_next();
  int* indices = reinterpret_cast<int*>(buffers[0]) + static_cast<long long>(blockIdx.x) * Count;
  for (int pick = threadIdx.x; pick < Count; pick += blockDim.x) {
    indices[pick] = blockIdx.x * Size + pick;
  }
}

}  // namespace pointmill::cuda
