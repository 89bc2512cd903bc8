#pragma once

// Attention on tensor cores, with a running softmax: scores never leave the registers. Its input is
// packed in runs of two words, so that 16 channels are 32 bytes, in an order that queries and keys
// share. Heads are narrow, so the exponentials take longer than the products.

#include "convolution.cuh"
#include "patches.cuh"

namespace pointmill::cuda {

constexpr int step_keys = 64;

/// Within 1e-4, on the FMA units, for x up to 12. Beyond that it stays at 4096.
POINTMILL_DEVICE float power_of_two_by_series(float x) {
  constexpr float whole = 0x1.8p23F - 116;  // Adding it leaves the exponent in the low bits.
  const float held = __saturatef(fmaf(x, 1.F / 128, 116.F / 128));
  const float shifted = fmaf(held, 128, whole);
  const float fraction = fmaf(held, 128, whole - shifted);
  const float power = fmaf(fmaf(fmaf(0.05517167F, fraction, 0.24261112F), fraction, 0.69326099F),
                           fraction, 0.99992807F);
  return __int_as_float(__float_as_int(power) + (__float_as_int(shifted) << 23));
}

/// The softmax of a warp's 16 queries so far.
template <typename Shape>
struct Softmax {
  /// Scores start so far below the largest one seen, in powers of two.
  static constexpr float room = 5;

  float bases[4] = {};
  Tile<Shape::width> results = {};
  float totals[4] = {};

  /// No weight has reached the end of the series, or of FP16.
  POINTMILL_DEVICE bool had_room() const { return totals[0] < 2048 && totals[2] < 2048; }

  POINTMILL_DEVICE void move_bases(Tile<step_keys>& scores, float least_top) {
    Tile<1> top = fill<1>(least_top, least_top);
    reduce_channels<Max>(top, scores);
    top = binary<function::add>(reduce_quad<Max>(top), fill<1>(room, room));
    scores = binary<function::subtract>(scores, top);
    // The first move may go down, when there is nothing yet to scale.
    const Tile<1> kept =
        fill<1>(power_of_two(-fmaxf(top.v[0], 0)), power_of_two(-fmaxf(top.v[2], 0)));
    results = binary<function::multiply>(results, kept);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      bases[i] -= top.v[i];
      totals[i] *= kept.v[i];
    }
  }
};

/// Keys and values in shared memory: one chunk in use, and the next on its way.
template <typename Shape>
class Chunks {
 public:
  static constexpr int blocks = Shape::width / 16;
  static constexpr int keys = Shape::patch <= 64 || blocks > 2
                                  ? 64
                                  : (Shape::patch <= 128 || blocks > 1 ? 128 : 256);

  static POINTMILL_DEVICE void fetch(const Patch<Shape>& patch, const char* x, int first,
                                     int side) {
    constexpr int part_bytes = 2 * Patch<Shape>::channels;
    int rows[keys / 64];
#pragma unroll
    for (int i = 0; i < keys / 64; ++i) rows[i] = patch.row_at(first + i * 64 + threadIdx.x / 2);
#pragma unroll
    for (int i = 0; i < keys / 64; ++i) {
      const int key = i * 64 + threadIdx.x / 2;
      const char* own = x + rows[i] * (3LL * part_bytes) + threadIdx.x % 2 * 16;
#pragma unroll
      for (int piece = 0; piece < 2 * blocks; ++piece) {
        copy_async(address(side, piece, key, threadIdx.x % 2),
                   own + (1 + piece / blocks) * part_bytes + piece % blocks * 32);
      }
      if constexpr (Shape::reach >= 0) cells(side)[key] = patch.cell(rows[i]);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  }

  /// The blocks of the keys come first, then those of the values. Swapping halves avoids bank
  /// conflicts.
  static POINTMILL_DEVICE unsigned address(int side, int piece, int key, int half) {
    __shared__ uint4 staged[2][2 * blocks][keys][2];
    return shared_address(&staged[side][piece][key][half ^ (key / 4 % 2)]);
  }

  static POINTMILL_DEVICE short4* cells(int side) {
    __shared__ short4 staged[2][Shape::reach < 0 ? 1 : keys];
    return staged[side];
  }
};

/// From the order of the packed values' channels to that of a Tile.
template <int Channels>
POINTMILL_DEVICE Tile<Channels> unpermuted(const Tile<Channels>& x) {
  Tile<Channels> result;
#pragma unroll
  for (int i = 0; i < x.size; ++i) {
    const int source = (2 * quad_lane() + i / 4 % 2) % 4;
    const float low = __shfl_sync(all_lanes, x.v[i & ~4], source, 4);
    const float high = __shfl_sync(all_lanes, x.v[i | 4], source, 4);
    result.v[i] = quad_lane() < 2 ? low : high;
  }
  return result;
}

template <typename Shape>
class Queries {
 public:
  POINTMILL_DEVICE Queries(const Patch<Shape>& patch, const char* x) : patch_(patch) {
    // In two parts, since rounding the scale would change every weight alike.
    const unsigned high = Format::pack(Shape::scale(), Shape::scale());
    const float rest = Shape::scale() - Format::first_of(high);
    const unsigned low = Format::pack(rest, rest);
#pragma unroll
    for (int t = 0; t < tiles; ++t) {
      const Rows at = rows_of(t);
#pragma unroll
      for (int i = 0; i < Shape::width / 4; ++i) {
        const unsigned pair = reinterpret_cast<const unsigned*>(
            x + at.row[i % 2] * (6LL * channels))[i / 2 * 4 + quad_lane()];
        operands_[t].v[i] = Format::multiply_add(pair, high, Format::multiply_add(pair, low, 0));
      }
      if constexpr (Shape::reach >= 0)
        cells_[t][0] = patch.cell(at.row[0]), cells_[t][1] = patch.cell(at.row[1]);
    }
  }

  /// A chunk whose first key is at `place` along the curve.
  POINTMILL_DEVICE void take(int side, int place) {
    const int left = patch_.end - place;
    if (place == patch_.first_key) {
      Scores<step_keys> scores;
      score_and_adjust(scores, side, 0, left);
#pragma unroll
      for (int t = 0; t < tiles; ++t) softmax_[t].move_bases(scores[t], -infinity());
    }
    if (Shape::reach < 0 && left >= Staged::keys && take_with_fixed_bases(side)) return;
#pragma unroll 1
    for (int base = 0; base < Staged::keys && base < left; base += step_keys) {
      Scores<step_keys> scores;
      score_and_adjust(scores, side, base, left);
#pragma unroll
      for (int t = 0; t < tiles; ++t) softmax_[t].move_bases(scores[t], -Softmax<Shape>::room);
      add_values<0>(scores, side, base);
    }
  }

  POINTMILL_DEVICE void store_results(const Buffers<5>& buffers) const {
#pragma unroll
    for (int t = 0; t < tiles; ++t) {
      const float* totals = softmax_[t].totals;
      const Tile<Shape::width> y =
          binary<function::multiply>(unpermuted(softmax_[t].results),
                                     fill<1>(__fdividef(1, totals[0]), __fdividef(1, totals[2])));
      const Rows at = rows_of(t);
      const int first = patch_.head * Shape::width;
      if constexpr (Shape::stores_plain) store<channels, true>(y, buffers[3] + first, at);
      if constexpr (Shape::stores_packed)
        store_packed<channels>(to_operand<Format, false>(y), buffers[4], first, at);
    }
  }

 private:
  using Format = typename Shape::Format;
  using Staged = Chunks<Shape>;
  static constexpr int channels = Patch<Shape>::channels;
  static constexpr int tiles = Shape::block_queries / tile_rows;
  template <int Keys>
  using Scores = Tile<Keys>[tiles];

  POINTMILL_DEVICE Rows rows_of(int tile) const {
    Rows at;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int place =
          patch_.first_query + (warp_in_group() * tiles + tile) * warp_rows + quad() + half * 8;
      at.row[half] = patch_.row_at(place);
      at.valid[half] = place < patch_.end;
    }
    return at;
  }

  /// Following the largest score costs as much as all the rest, and any branch keeps products and
  /// exponentials from overlapping. So it is done only for a chunk that turns out to need it.
  POINTMILL_DEVICE bool take_with_fixed_bases(int side) {
    Softmax<Shape> before[tiles];
#pragma unroll
    for (int t = 0; t < tiles; ++t) before[t] = softmax_[t];
#pragma unroll(Staged::blocks == 1 ? 2 : 1)
    for (int base = 0; base < Staged::keys; base += 32) {
      Scores<32> scores;
      score(scores, side, base);
      add_values<2>(scores, side, base);
    }
    bool had_room = true;
#pragma unroll
    for (int t = 0; t < tiles; ++t) had_room &= softmax_[t].had_room();
    if (__all_sync(all_lanes, had_room)) return true;
#pragma unroll
    for (int t = 0; t < tiles; ++t) softmax_[t] = before[t];
    return false;
  }

  /// Of the keys from `base` on in a chunk.
  template <int Keys>
  POINTMILL_DEVICE void score(Scores<Keys>& scores, int side, int base) const {
    const unsigned keys =
        Staged::address(side, 0, lane() / 16 * 8 + lane() % 8, lane() / 8 % 2) + base * 32;
#pragma unroll
    for (int i = 0; i < Keys / 16 * Staged::blocks; ++i) {
      const int d = i % Staged::blocks;
      const uint4 b = load_matrices(keys + (d * Staged::keys + i / Staged::blocks * 16) * 32);
#pragma unroll
      for (int t = 0; t < tiles; ++t) {
        float* own = scores[t].v + i / Staged::blocks * 8;
        for (int j = 0; d == 0 && j < 8; ++j) own[j] = softmax_[t].bases[j % 4];
        Format::mma(own, operands_[t].v + d * 4, b.x, b.y);
        Format::mma(own + 4, operands_[t].v + d * 4, b.z, b.w);
      }
    }
  }

  /// Adds the table's entries, and masks all but the chunk's first `left` keys.
  POINTMILL_DEVICE void score_and_adjust(Scores<step_keys>& scores, int side, int base,
                                         int left) const {
    score(scores, side, base);
    if (Shape::reach < 0 && left - base >= step_keys) return;
#pragma unroll
    for (int t = 0; t < tiles; ++t) {
#pragma unroll
      for (int i = 0; i < step_keys / 2; ++i) {
        const int key = base + Tile<step_keys>::column(i);
        if constexpr (Shape::reach >= 0) {
          scores[t].v[i] +=
              patch_.bias(cells_[t][Tile<step_keys>::half(i)], Staged::cells(side)[key]);
        }
        if (key >= left) scores[t].v[i] = -infinity();
      }
    }
  }

  /// Of 16 exponentials, `BySeries` leave the special units for the FMA units.
  template <int BySeries, int Keys>
  POINTMILL_DEVICE void add_values(const Scores<Keys>& scores, int side, int base) {
    Operand<Format, Keys> weights[tiles];
#pragma unroll
    for (int t = 0; t < tiles; ++t) {
      Tile<Keys> powers;
#pragma unroll
      for (int i = 0; i < powers.size; ++i) {
        const float x = scores[t].v[i];
        powers.v[i] = i % 16 < BySeries ? power_of_two_by_series(x) : power_of_two(x);
      }
      weights[t] = to_operand<Format, false>(powers);
    }
    const unsigned values =
        Staged::address(side, Staged::blocks, lane() % 16, lane() / 16) + base * 32;
    const unsigned ones = Format::pack(1, 1);
#pragma unroll
    for (int i = 0; i < Keys / 16 * Staged::blocks; ++i) {
      const int d = i % Staged::blocks;
      const int step = i / Staged::blocks;
      const uint4 b = load_transposed_matrices(values + (d * Staged::keys + step * 16) * 32);
#pragma unroll
      for (int t = 0; t < tiles; ++t) {
        const unsigned* own = weights[t].v + step * 4;
        Format::mma(softmax_[t].results.v + d * 8, own, b.x, b.y);
        Format::mma(softmax_[t].results.v + d * 8 + 4, own, b.z, b.w);
        if (d == 0) Format::mma(softmax_[t].totals, own, ones, ones);
      }
    }
  }

  const Patch<Shape>& patch_;
  Operand<Format, Shape::width> operands_[tiles];
  short4 cells_[tiles][2];
  Softmax<Shape> softmax_[tiles];
};

template <typename Shape>
POINTMILL_DEVICE void attend(const Launch& launch, const Batch& batch, const Buffers<5>& buffers) {
  using Staged = Chunks<Shape>;
  for_own_patches<Shape>(launch, batch, buffers, [&](const Patch<Shape>& patch) {
    const char* x = reinterpret_cast<const char*>(buffers[0]) + patch.head * Shape::width * 2;
    __syncthreads();
    Staged::fetch(patch, x, patch.first_key, 0);
    Queries<Shape> queries(patch, x);
#pragma unroll 1
    for (int first = patch.first_key, side = 0; first < patch.end;
         first += Staged::keys, side ^= 1) {
      asm volatile("cp.async.wait_group 0;" ::: "memory");
      __syncthreads();
      if (first + Staged::keys < patch.end) Staged::fetch(patch, x, first + Staged::keys, side ^ 1);
      queries.take(side, first);
    }
    queries.store_results(buffers);
  });
}

}  // namespace pointmill::cuda
