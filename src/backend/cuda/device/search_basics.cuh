#pragma once

// What the kernels of searches share. Their buffers are the rows to search among, their tree, the
// queries and the indices. Distances are never negative, so they compare as unsigned numbers.

#include "arguments.h"
#include "backend/distances.h"
#include "basics.cuh"

namespace pointmill::cuda {

using SearchBuffers = Buffers<4>;
constexpr unsigned no_distance = 0xffffffff;

/// The rows of a level that has `Size` in each cloud, or else what `starts` says.
template <int Size>
struct Level {
  const CloudStart* starts;

  POINTMILL_DEVICE int first(int cloud) const {
    return Size > 0 ? cloud * Size : starts[cloud].row;
  }
  POINTMILL_DEVICE int count(int cloud) const { return first(cloud + 1) - first(cloud); }

  /// Where a cloud starts among runs of `Run` rows, of which none holds two clouds. This needs no
  /// sum over the clouds, and wastes at most one run for each.
  template <int Run>
  POINTMILL_DEVICE int first_run(int cloud) const {
    return first(cloud) / Run + cloud;
  }

  /// The whole warp calls it.
  template <int Run>
  POINTMILL_DEVICE int cloud_of_run(int run, int clouds) const {
    int cloud = 0;
    for (int span = clouds; span > 1;) {
      span = divide_up(span, warp_threads);
      const int probe = cloud + lane() * span;
      const bool started = probe < clouds && first_run<Run>(probe) <= run;
      cloud += (__popc(__ballot_sync(all_lanes, started)) - 1) * span;
    }
    return cloud;
  }
};

POINTMILL_DEVICE unsigned long long key_of(unsigned distance, unsigned rank) {
  return static_cast<unsigned long long>(distance) << 32 | rank;
}

POINTMILL_DEVICE unsigned long long lowest_of_warp(unsigned long long key) {
  const unsigned distance = __reduce_min_sync(all_lanes, static_cast<unsigned>(key >> 32));
  const auto rank = key >> 32 == distance ? static_cast<unsigned>(key) : ~0U;
  return key_of(distance, __reduce_min_sync(all_lanes, rank));
}

/// The `Count` lowest keys that a warp has seen, in order across its lanes. A key ends in its row.
template <typename Key, int Count>
class BestKeys {
 public:
  static constexpr Key none = ~Key{0};

  POINTMILL_DEVICE BestKeys() {
#pragma unroll
    for (Key& key : keys_) key = none;
  }

  /// A key must be below this to be kept.
  POINTMILL_DEVICE Key worst() const { return worst_; }

  /// Each lane offers one.
  POINTMILL_DEVICE void offer(Key own) {
    unsigned left = __ballot_sync(all_lanes, own < worst_);
    if (left == 0) return;
    if constexpr (Count <= few_neighbours && sizeof(Key) == 8) {
      // Taken in order, no more than `Count` get in.
      for (Key least; (least = lowest_of_warp(own)) < worst_; own = own == least ? none : own) {
        insert(least);
        worst_ = __shfl_sync(all_lanes, keys_[0], Count - 1);
      }
      return;
    }
    if (parts == 1 && __popc(left) > most_insertions) {
      merge(own);
    } else {
      for (; left != 0; left &= left - 1) insert(__shfl_sync(all_lanes, own, __ffs(left) - 1));
    }
    empty_ = false;
    worst_ = __shfl_sync(all_lanes, keys_[parts - 1], (Count - 1) % warp_threads);
  }

  /// Adds `base` to each row. Places that are not filled get the first row if it `repeats`, or -1.
  POINTMILL_DEVICE void write(int* indices, int base, bool repeats) const {
    const Key first = __shfl_sync(all_lanes, keys_[0], 0);
#pragma unroll
    for (int part = 0; part < parts; ++part) {
      const Key key = keys_[part] == none && repeats ? first : keys_[part];
      const int place = part * warp_threads + lane();
      if (place < Count) indices[place] = key == none ? -1 : base + static_cast<int>(key);
    }
  }

 private:
  static constexpr int parts = divide_up(Count, warp_threads);

  // A bitonic sort takes about as long as so many.
  static constexpr int most_insertions = 5;

  /// Orders each run of `size` lanes that holds a bitonic sequence. They rise and fall in turn.
  static POINTMILL_DEVICE Key ordered(Key own, int size) {
#pragma unroll
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const Key other = __shfl_xor_sync(all_lanes, own, distance);
      const bool keeps_lower = ((lane() & size) == 0) == ((lane() & distance) == 0);
      own = (other < own) == keeps_lower ? other : own;
    }
    return own;
  }

  POINTMILL_DEVICE void merge(Key own) {
#pragma unroll
    for (int size = 2; size <= warp_threads; size *= 2) own = ordered(own, size);
    if (!empty_)
      own = ordered(min(own, __shfl_xor_sync(all_lanes, keys_[0], warp_threads - 1)), warp_threads);
    keys_[0] = own;
  }

  POINTMILL_DEVICE void insert(Key key) {
    Key carried = 0;
#pragma unroll
    for (int part = 0; part < parts; ++part) {
      const Key turned = __shfl_sync(all_lanes, keys_[part], lane() + warp_threads - 1);
      const Key before = lane() == 0 ? carried : turned;
      carried = turned;
      if (key < keys_[part]) keys_[part] = key < before ? before : key;
    }
  }

  Key keys_[parts];
  Key worst_ = none;
  bool empty_ = true;
};

}  // namespace pointmill::cuda
