#pragma once

// Farthest-point sampling. A block takes a cloud. Each pick depends on the last, so what counts is
// the time from one to the next: one barrier, and work only where the new pick can be the nearest.

#include "point_tree.cuh"

namespace pointmill::cuda {

constexpr int sampler_warps = sampler_threads / warp_threads;

/// A row, and its distance to the nearest pick.
struct alignas(8) Candidate {
  unsigned distance;
  unsigned row;

  /// The farthest of the warp's, and of those the lowest row.
  POINTMILL_DEVICE Candidate over_warp() const {
    const unsigned most = __reduce_max_sync(all_lanes, distance);
    return {most, __reduce_min_sync(all_lanes, distance == most ? row : ~0U)};
  }

  POINTMILL_DEVICE void join(Candidate other) {
    if (other.distance > distance || (other.distance == distance && other.row < row)) *this = other;
  }
};

/// A warp keeps some neighbouring rows in its registers.
template <int Channels>
class HeldRows {
 public:
  POINTMILL_DEVICE HeldRows(const Tree& tree, const float* rows) : box_(Box::empty()) {
#pragma unroll
    for (int i = 0; i < each; ++i) {
      const int place = (threadIdx.x / warp_threads * each + i) * warp_threads + lane();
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

  POINTMILL_DEVICE Candidate after(int row) {
    const float* own = copies() + row * Channels;
    const float4 pick{own[0], Channels > 1 ? own[1] : 0, Channels > 2 ? own[2] : 0, 0};
    if (box_.reach(pick) >= best_.distance) return best_;
    unsigned most = 0;
#pragma unroll
    for (int i = 0; i < each; ++i) {
      nearest_[i] = min(nearest_[i], distance_between(pick, points_[i]));
      most = max(most, nearest_[i]);
    }
    unsigned lowest = ~0U;
#pragma unroll
    for (int i = 0; i < each; ++i) {
      lowest = min(lowest, nearest_[i] == most ? __float_as_uint(points_[i].w) : ~0U);
    }
    return best_ = Candidate{most, lowest}.over_warp();
  }

 private:
  static constexpr int each = sampler_held_rows / sampler_threads;
  static POINTMILL_DEVICE float* copies() { return reinterpret_cast<float*>(shared); }

  float4 points_[each];
  unsigned nearest_[each];
  Box box_;
  Candidate best_{no_distance, 0};
};

/// For a larger cloud. A lane owns some buckets, and the warp updates those that a pick can reach.
template <int Channels>
class StoredRows {
 public:
  POINTMILL_DEVICE StoredRows(const Tree& tree, const float* rows) : tree_(tree), rows_(rows) {}

  POINTMILL_DEVICE Candidate after(int row) {
    const float4 pick = load_position<Channels>(rows_, row);
    auto* records = reinterpret_cast<Candidate*>(tree_.records);
    Candidate best{0, ~0U};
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
      best.join(own);
    }
    started_ = true;
    return best.over_warp();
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
  bool started_ = false;
};

template <typename Rows>
POINTMILL_DEVICE void pick_rows(Rows rows, int count, int base, int* indices) {
  // In turns, so that a warp that is ahead writes where none still reads.
  __shared__ Candidate candidates[2][sampler_warps];
  int row = 0;
#pragma unroll 1
  for (int pick = 0; pick < count; ++pick) {
    if (threadIdx.x == 0) indices[pick] = base + row;
    const Candidate own = rows.after(row);
    if (lane() == 0) candidates[pick % 2][threadIdx.x / warp_threads] = own;
    __syncthreads();
    row = candidates[pick % 2][lane() % sampler_warps].over_warp().row;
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
  } else if (tree.rows <= sampler_held_rows) {
    pick_rows(HeldRows<Channels>(tree, rows), Count, base, indices);
  } else {
    pick_rows(StoredRows<Channels>(tree, rows), Count, base, indices);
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
