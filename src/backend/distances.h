#pragma once

// The arithmetic of searches, which the CPU and the GPU share so that they find the same rows.

#include "base/any_device.h"

namespace pointmill {

/// Its cloud's results are NaN whatever is found, but a search must end, and within its rows.
POINTMILL_ANY_DEVICE float finite_or_zero(float value) { return value * 0 == 0 ? value : 0; }

POINTMILL_ANY_DEVICE float add_square(float sum, float difference) {
#ifdef __CUDA_ARCH__
  return __fadd_rn(sum, __fmul_rn(difference, difference));
#else
  return sum + difference * difference;
#endif
}

POINTMILL_ANY_DEVICE float squared_distance(const float* one, const float* other, int channels) {
  float sum = 0;
  for (int c = 0; c < channels; ++c) sum = add_square(sum, one[c] - other[c]);
  return sum;
}

/// The three rows of an interpolation, and their shares. A row that does not count has none.
struct Blend {
  int rows[3];
  float shares[3];
};

/// Indices outside the `count` positions name no row, and become -1.
POINTMILL_ANY_DEVICE Blend blend_at(const float* query, const int* indices, const float* positions,
                                    long long stride, int channels, long long count) {
  Blend blend{};
  float total = 0;
  for (int j = 0; j < 3; ++j) {
    const int row = indices[j];
    const bool counts = row >= 0 && row < count && (j == 0 || row != indices[0]);
    blend.rows[j] = counts ? row : -1;
    if (!counts) continue;
    blend.shares[j] = 1 / (squared_distance(query, positions + row * stride, channels) + 1e-8F);
    total += blend.shares[j];
  }
  for (int j = 0; j < 3; ++j) blend.shares[j] = blend.rows[j] < 0 ? 0 : blend.shares[j] / total;
  return blend;
}

}  // namespace pointmill
