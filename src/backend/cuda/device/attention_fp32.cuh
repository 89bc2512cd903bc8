#pragma once

// Attention without tensor cores, for FP32 and for heads that are no multiple of 16 channels.

#include "functions.cuh"
#include "patches.cuh"

namespace pointmill::cuda {

/// A thread for each query.
template <typename Shape>
POINTMILL_DEVICE void attend_in_fp32(const Patch<Shape>& patch, const float* x, float* y) {
  constexpr int channels = Patch<Shape>::channels;
  const auto row_of = [&](int row) { return x + row * (3LL * channels); };
  // Four channels of a key or its value, with zeros past the head.
  const auto four = [&](int place, int which, int first) {
    const float* own = row_of(patch.row_at(place)) + (1 + which) * channels + first;
    const auto at = [&](int i) { return first + i < Shape::width ? own[i] : 0; };
    return float4{at(0), at(1), at(2), at(3)};
  };
  constexpr int fours = divide_up(Shape::width, 4);
  constexpr int chunk = 64;
  constexpr int step = 4;
  __shared__ float4 staged[2][chunk][fours];
  __shared__ short4 cells[chunk];
  const int row = patch.row_at(patch.first_query + threadIdx.x);
  const short4 own_cell = patch.cell(row);
  float query[fours * 4];
  float result[fours * 4] = {};
#pragma unroll
  for (int c = 0; c < fours * 4; ++c)
    query[c] = c < Shape::width ? row_of(row)[c] * Shape::scale() : 0;
  float largest = -infinity();
  float total = 0;
#pragma unroll 1
  for (int first = patch.first_key; first < patch.end; first += chunk) {
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * chunk * fours; i += group_threads) {
      staged[i / fours % 2][i / fours / 2][i % fours] =
          four(first + i / fours / 2, i / fours % 2, i % fours * 4);
    }
    if (Shape::reach >= 0 && threadIdx.x < chunk) {
      cells[threadIdx.x] = patch.cell(patch.row_at(first + threadIdx.x));
    }
    __syncthreads();
#pragma unroll 1
    for (int base = 0; base < chunk && first + base < patch.end; base += step) {
      float scores[step];
      float top = largest;
#pragma unroll
      for (int j = 0; j < step; ++j) {
        float score = Shape::reach >= 0 ? patch.bias(own_cell, cells[base + j]) : 0;
#pragma unroll
        for (int c = 0; c < fours; ++c) {
          const float4 key = staged[0][base + j][c];
          score += query[4 * c] * key.x + query[4 * c + 1] * key.y + query[4 * c + 2] * key.z +
                   query[4 * c + 3] * key.w;
        }
        scores[j] = first + base + j < patch.end ? score : -infinity();
        top = larger(top, scores[j]);
      }
      const float kept = power_of_two(largest - top);
      largest = top;
      total *= kept;
#pragma unroll
      for (float& number : result) number *= kept;
#pragma unroll
      for (int j = 0; j < step; ++j) {
        const float weight = power_of_two(scores[j] - top);
        total += weight;
#pragma unroll
        for (int c = 0; c < fours; ++c) {
          const float4 value = staged[1][base + j][c];
          result[4 * c] += weight * value.x, result[4 * c + 1] += weight * value.y;
          result[4 * c + 2] += weight * value.z, result[4 * c + 3] += weight * value.w;
        }
      }
    }
  }
  if (patch.first_query + threadIdx.x >= patch.end) return;
  const float share = __fdividef(1, total);
#pragma unroll
  for (int c = 0; c < Shape::width; ++c) {
    y[static_cast<long long>(row) * channels + c] = result[c] * share;
  }
}

template <typename Shape>
POINTMILL_DEVICE void attend(const Launch& launch, const Batch& batch, const Buffers<5>& buffers) {
  for_own_patches<Shape>(launch, batch, buffers, [&](const Patch<Shape>& patch) {
    attend_in_fp32(patch, buffers[0] + patch.head * Shape::width,
                   buffers[3] + patch.head * Shape::width);
  });
}

}  // namespace pointmill::cuda
