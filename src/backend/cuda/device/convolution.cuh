#pragma once

// Products whose operand is in memory, *packed*: already rounded, with the words that a lane holds
// of a row side by side. A convolution fetches them straight into registers, one step ahead.

#include "lookup.cuh"
#include "multiply.cuh"

namespace pointmill::cuda {

template <typename Format, int Channels, int LongestRun = 4>
struct Packed {
  static constexpr int depth = padded_depth(Channels, Format::bytes);
  static constexpr int words = depth * Format::bytes / 16;     ///< Of one row, for each lane.
  static constexpr int run = words % 4 == 0 ? LongestRun : 2;  ///< So many of them are adjacent.

  static POINTMILL_DEVICE unsigned* word(float* matrix, int row, unsigned j) {
    return reinterpret_cast<unsigned*>(matrix) + static_cast<long long>(row) * (words * 4) +
           (j / run * 4 + quad_lane()) * run + j % run;
  }
  /// Where an Operand has word j of the thread's upper or lower row.
  static POINTMILL_DEVICE int place(int j, int half) {
    return Format::bytes == 4 ? j / 2 * 4 + half * 2 + j % 2 : j * 2 + half;
  }
};

/// `Count` words of a thread's two rows, on their way from memory.
template <typename Format, int Channels, int Count>
class Fetch {
 public:
  /// A row of -1 gives zeros.
  POINTMILL_DEVICE void start(float* matrix, const Sources& sources, int first) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = sources.rows[half];
      const unsigned* own = Layout::word(matrix, row, first);
      masks_[half] = ~(row >> 31);
#pragma unroll
      for (int j = 0; j < Count; j += Layout::run) {
        unsigned* w = words_[half] + j;
        if constexpr (Layout::run == 4) {
          asm volatile(
              "{ .reg .pred p; setp.ge.s32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
              : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
              : "l"(own + j * 4), "r"(row));
        } else {
          asm volatile("{ .reg .pred p; setp.ge.s32 p, %3, 0; @p ld.global.v2.u32 {%0, %1}, [%2]; }"
                       : "+r"(w[0]), "+r"(w[1])
                       : "l"(own + j * 4), "r"(row));
        }
      }
    }
  }

  /// The mask also makes the move a real step. The assembler would put a plain one between two
  /// wgmma, and then wait for each.
  POINTMILL_DEVICE void finish(unsigned* operand) const {
#pragma unroll
    for (int i = 0; i < 2 * Count; ++i) {
      asm volatile("and.b32 %0, %1, %2;"
                   : "=r"(operand[Layout::place(i / 2, i % 2)])
                   : "r"(words_[i % 2][i / 2]), "r"(masks_[i % 2]));
    }
  }

 private:
  using Layout = Packed<Format, Channels>;
  unsigned words_[2][Count] = {};
  unsigned masks_[2];
};

/// `x` is the channels from `first` on.
template <int Channels, int LongestRun = 4, typename Format, int Width>
POINTMILL_DEVICE void store_packed(const Operand<Format, Width>& x, float* matrix, int first,
                                   const Rows& at) {
  using Layout = Packed<Format, Channels, LongestRun>;
  constexpr int count = Packed<Format, Width>::words;
  constexpr int run = count % 4 == 0 ? Layout::run : 2;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if (!at.valid[half]) continue;
#pragma unroll
    for (int j = 0; j < count; j += run) {
      unsigned* target = Layout::word(matrix, at.row[half], first * Format::bytes / 16 + j);
      const auto own = [&](int k) { return x.v[Layout::place(j + k, half)]; };
      if constexpr (run == 4) {
        *reinterpret_cast<uint4*>(target) = {own(0), own(1), own(2), own(3)};
      } else {
        *reinterpret_cast<uint2*>(target) = {own(0), own(1)};
      }
    }
  }
}

template <typename Format, int Channels>
POINTMILL_DEVICE Operand<Format, Channels> load_packed(float* matrix, const Rows& at) {
  Fetch<Format, Channels, Packed<Format, Channels>::words> fetch;
  fetch.start(matrix, {{at.row[0], at.row[1]}}, 0);
  Operand<Format, Channels> x;
  fetch.finish(x.v);
  return x;
}

template <int Taps>
POINTMILL_DEVICE const int* taps_of(const float* indices, unsigned row) {
  return reinterpret_cast<const int*>(indices) +
         static_cast<long long>(row / tap_rows) * (tap_rows * Taps) + row % tap_rows;
}

/// With one tap, each row is its own source.
template <int Taps>
POINTMILL_DEVICE Sources find_tap(const float* indices, const Rows& at, int tap) {
  if constexpr (Taps == 1) return {{at.row[0], at.row[1]}};
  return {{taps_of<Taps>(indices, at.row[0])[tap * tap_rows],
           taps_of<Taps>(indices, at.row[1])[tap * tap_rows]}};
}

/// Every voxel has at least one part.
template <int Channels, int Stride, bool Paired, int Taps>
POINTMILL_DEVICE Tile<Channels> window_max(const float* matrix, const float* indices,
                                           const Rows& at) {
  Sources all[Taps];
#pragma unroll
  for (int tap = 0; tap < Taps; ++tap) all[tap] = find_tap<Taps>(indices, at, tap);
  Tile<Channels> maxima = fill<Channels>(-infinity(), -infinity());
#pragma unroll
  for (const Sources& own : all) {
    maxima = binary<function::maximum>(
        maxima, gather<Channels, Stride, Paired, false>(matrix, own, -infinity()));
  }
  return maxima;
}

/// Blocks of weights that are all in shared memory, read as the ring is.
struct ResidentBlocks {
  const char* next;
  int bytes;

  POINTMILL_DEVICE const char* acquire() const { return next; }
  POINTMILL_DEVICE void release_previous() { next += bytes; }
};

/// A step takes `StepTaps` whole rows, or `StepDepth` channels of one, and a block of weights.
template <typename Format, int Channels, int Taps, int StepTaps, int StepDepth>
class PackedProduct {
 public:
  /// Starts the first fetch.
  POINTMILL_DEVICE PackedProduct(float* matrix, const float* indices, const Rows& at)
      : matrix_(matrix), indices_(indices), at_(at) {
    // One step would not hide their way from device memory.
    for (int tap = lane(); Taps > 8 && tap < Taps; tap += warp_threads) {
      asm volatile(
          "prefetch.global.L2 [%0];" ::"l"(taps_of<Taps>(indices, at.row[0]) + tap * tap_rows));
    }
    find_sources(0);
    start_fetch(0);
  }

  template <int N, typename Blocks>
  POINTMILL_DEVICE void add_to(Sums<Format, N>& sums, Blocks&& weights) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      Operand<Format, StepTaps * StepDepth> x;
#pragma unroll
      for (int tap = 0; tap < StepTaps; ++tap) fetches_[tap].finish(x.v + tap * 2 * step_words);
      if constexpr (steps > 1) start_fetch(step + 1);
      multiply<0, StepTaps * StepDepth, add>(sums, x, weights.acquire(),
                                             [&] { release_previous<Format>(weights); });
    }
  }

 private:
  static constexpr int parts = Packed<Format, Channels>::depth / StepDepth;
  static constexpr int steps = Taps / StepTaps * parts;
  static constexpr int step_words = Packed<Format, Channels>::words / parts;

  POINTMILL_DEVICE void find_sources(unsigned step) {
#pragma unroll
    for (int tap = 0; tap < StepTaps; ++tap) {
      sources_[tap] = step < steps ? find_tap<Taps>(indices_, at_, step / parts * StepTaps + tap)
                                   : Sources{{-1, -1}};
    }
  }

  POINTMILL_DEVICE void start_fetch(unsigned step) {
#pragma unroll
    for (int tap = 0; tap < StepTaps; ++tap)
      fetches_[tap].start(matrix_, sources_[tap], step % parts * step_words);
    find_sources(step + 1);
  }

  float* matrix_;
  const float* indices_;
  const Rows& at_;
  Sources sources_[StepTaps];
  Fetch<Format, Channels, step_words> fetches_[StepTaps];
};

}  // namespace pointmill::cuda
