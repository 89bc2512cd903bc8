#pragma once

#include "tile.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE bool is_finite(float value) { return fabsf(value) < infinity(); }

/// Flags the clouds of the rows that hold NaN or infinity.
template <int Channels>
POINTMILL_DEVICE void check_input(const Tile<Channels>& x, const Rows& at, const Batch& batch) {
  float probe[2] = {0, 0};
#pragma unroll
  for (int i = 0; i < x.size; ++i) probe[x.half(i)] = fmaf(x.v[i], 0, probe[x.half(i)]);
  if (!__any_sync(all_lanes, probe[0] + probe[1] != 0)) return;
  wait_for_earlier_kernels();
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if (probe[half] == 0 || atomicExch(batch.non_finite + at.cloud[half], 1) != 0) continue;
    atomicAdd(&batch.status->non_finite_clouds, 1);
    atomicMax(&batch.status->inverted_first_non_finite, ~static_cast<unsigned>(at.cloud[half]));
  }
  __syncwarp();
}

/// A cloud whose input is not finite has its own report, and overflows as a matter of course.
POINTMILL_DEVICE void report_overflow(const Batch& batch, int layer, int cloud) {
  wait_for_earlier_kernels();
  if (cloud < 0) cloud = cloud_of_row(batch, ~cloud);
  if (*static_cast<volatile unsigned*>(batch.non_finite + cloud) != 0) return;
  batch.overflowed[cloud] = 1;
  atomicMax(&batch.status->inverted_overflow,
            ~(static_cast<unsigned long long>(batch.first_layer + layer) << 32 |
              static_cast<unsigned>(cloud)));
}

/// Notes the first layer of a tile that overflowed. It does not branch until it reports.
class Guard {
 public:
  POINTMILL_DEVICE void note(bool overflowed, int layer) {
    first_ = min(first_, overflowed ? layer : none);
  }

  /// An operand that rounded to infinity spoils every channel of its row in the product, so one
  /// channel tells, before a ReLU or a max can hide it.
  template <int Channels>
  POINTMILL_DEVICE void watch(const Tile<Channels>& product, int layer) {
    note(fmaf(product.v[0], 0, product.v[2] * 0) != 0, layer);
  }

  POINTMILL_DEVICE void report(const Batch& batch, int cloud) const {
    if (first_ != none) report_overflow(batch, first_, cloud);
  }

 private:
  static constexpr int none = 0x7fffffff;
  int first_ = none;
};

/// Makes the outputs of clouds whose input is not finite NaN. An earlier kernel has flagged them.
class Spoiled {
 public:
  POINTMILL_DEVICE Spoiled(const Rows& at, const Batch& batch)
      : flags_{batch.non_finite[at.cloud[0]], batch.non_finite[at.cloud[1]]} {}

  template <int Channels>
  POINTMILL_DEVICE Tile<Channels> apply(Tile<Channels> x) const {
#pragma unroll
    for (int i = 0; i < x.size; ++i) x.v[i] = flags_[x.half(i)] != 0 ? not_a_number() : x.v[i];
    return x;
  }

 private:
  unsigned flags_[2];
};

}  // namespace pointmill::cuda
