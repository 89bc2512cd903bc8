#pragma once

// Products whose operand is in memory, *packed*: already rounded, with the words that a lane holds
// of a row side by side. A convolution fetches them straight into registers, some steps ahead.

#include "lookup.cuh"
#include "multiply.cuh"

namespace pointmill::cuda {

template <typename Format, int Channels>
struct Packed {
  static constexpr int depth = padded_depth(Channels, Format::bytes);
  static constexpr int words = depth * Format::bytes / 16;  ///< Of one row, for each lane.
  static constexpr int run = words % 4 == 0 ? 4 : 2;        ///< So many of them are adjacent.

  static POINTMILL_DEVICE unsigned* word(float* matrix, int row, unsigned j) {
    return reinterpret_cast<unsigned*>(matrix) + static_cast<long long>(row) * (words * 4) +
           (j / run * 4 + quad_lane()) * run + j % run;
  }
  /// Where an Operand has word j of the thread's upper or lower row.
  static POINTMILL_DEVICE int place(int j, int half) {
    return Format::bytes == 4 ? j / 2 * 4 + half * 2 + j % 2 : j * 2 + half;
  }

  /// `Count` words from `first` on. A row of -1 gives zeros.
  template <int Count>
  static POINTMILL_DEVICE void fetch(unsigned* operand, float* matrix, const Sources& sources,
                                     int first) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const unsigned* own = word(matrix, sources.rows[half], first);
#pragma unroll
      for (int j = 0; j < Count; j += run) {
        uint4 four{};
        if (sources.rows[half] >= 0) {
          if constexpr (run == 4) {
            four = *reinterpret_cast<const uint4*>(own + j * 4);
          } else {
            const uint2 two = *reinterpret_cast<const uint2*>(own + j * 4);
            four = {two.x, two.y};
          }
        }
        operand[place(j, half)] = four.x, operand[place(j + 1, half)] = four.y;
        if constexpr (run == 4)
          operand[place(j + 2, half)] = four.z, operand[place(j + 3, half)] = four.w;
      }
    }
  }
};

/// `x` is the channels from `first` on.
template <int Channels, typename Format, int Width>
POINTMILL_DEVICE void store_packed(const Operand<Format, Width>& x, float* matrix, int first,
                                   const Rows& at) {
  using Layout = Packed<Format, Channels>;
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
  using Layout = Packed<Format, Channels>;
  Operand<Format, Channels> x;
  Layout::template fetch<Layout::words>(x.v, matrix, {{at.row[0], at.row[1]}}, 0);
  return x;
}

/// With one tap, each row is its own source.
template <int Taps>
POINTMILL_DEVICE Sources find_tap(const float* indices, const Rows& at, int tap) {
  Sources sources{{at.row[0], at.row[1]}};
#pragma unroll
  for (int half = 0; Taps > 1 && half < 2; ++half) {
    const unsigned row = at.row[half];
    sources.rows[half] = reinterpret_cast<const int*>(
        indices)[static_cast<long long>(row / tap_rows) * (tap_rows * Taps) + row % tap_rows +
                 tap * tap_rows];
  }
  return sources;
}

/// Every voxel has at least one part.
template <int Channels, int Stride, bool Paired, int Taps>
POINTMILL_DEVICE Tile<Channels> window_max(const float* matrix, const float* indices,
                                           const Rows& at) {
  Sources some{{-1, -1}};
  Sources all[Taps];
#pragma unroll
  for (int tap = 0; tap < Taps; ++tap) {
    all[tap] = find_tap<Taps>(indices, at, tap);
    some = {{max(some.rows[0], all[tap].rows[0]), max(some.rows[1], all[tap].rows[1])}};
  }
  Tile<Channels> maxima = fill<Channels>(-infinity(), -infinity());
#pragma unroll
  for (const Sources& own : all) {
    const int rows[2]{own.rows[0] < 0 ? some.rows[0] : own.rows[0],
                      own.rows[1] < 0 ? some.rows[1] : own.rows[1]};
    maxima = binary<function::maximum>(maxima, load<Channels, Stride, Paired>(matrix, rows));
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
template <typename Format, int Channels, int Taps, int StepTaps, int StepDepth, int Ahead>
class PackedProduct {
 public:
  /// Starts the first fetches.
  POINTMILL_DEVICE PackedProduct(float* matrix, const float* indices, const Rows& at)
      : matrix_(matrix), indices_(indices), at_(at) {
#pragma unroll
    for (int step = 0; step < Ahead; ++step) {
      find_sources(step);
      fetch(x_[step], step);
    }
    find_sources(Ahead);
  }

  template <int N, typename Blocks>
  POINTMILL_DEVICE void add_to(Sums<Format, N>& sums, Blocks&& weights) {
#pragma unroll 1
    for (int first = 0; first < steps; first += Ahead + 1) {
#pragma unroll
      for (int i = 0; i <= Ahead; ++i) {
        if (steps % (Ahead + 1) != 0 && first + i >= steps) break;
        multiply<0, StepTaps * StepDepth, add>(sums, x_[i], weights.acquire(), [&] {
          release_previous<Format>(weights);
          if constexpr (Ahead < steps) {
            fetch(x_[(i + Ahead) % (Ahead + 1)], first + i + Ahead);
            find_sources(first + i + Ahead + 1);
          }
        });
      }
    }
  }

 private:
  using Layout = Packed<Format, Channels>;
  using Step = Operand<Format, StepTaps * StepDepth>;
  static constexpr int parts = Layout::depth / StepDepth;
  static constexpr int steps = Taps / StepTaps * parts;
  static constexpr int step_words = Layout::words / parts;

  POINTMILL_DEVICE void find_sources(int step) {
#pragma unroll
    for (int tap = 0; tap < StepTaps; ++tap) {
      sources_[tap] = step < steps ? find_tap<Taps>(indices_, at_, step / parts * StepTaps + tap)
                                   : Sources{{-1, -1}};
    }
  }

  POINTMILL_DEVICE void fetch(Step& x, int step) {
#pragma unroll
    for (int tap = 0; tap < StepTaps; ++tap) {
      Layout::template fetch<step_words>(x.v + tap * 2 * step_words, matrix_, sources_[tap],
                                         step % parts * step_words);
    }
  }

  float* matrix_;
  const float* indices_;
  const Rows& at_;
  Sources sources_[StepTaps];
  Step x_[Ahead + 1];
};

}  // namespace pointmill::cuda
