#pragma once

// A group keeps its current cloud's matrices and broadcast rows in shared memory of its own.
// Each is read into registers first and written later, so that all the reads overlap.

#include "faults.cuh"
#include "formats.cuh"
#include "memory.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE int group_thread() { return threadIdx.x % group_threads; }

POINTMILL_DEVICE void publish_cache() {
  publish_to_tensor_cores();
  sync_group();
}

template <int Channels, bool Maxima>
class CloudRow {
 public:
  POINTMILL_DEVICE CloudRow(const float* rows, int cloud) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      values_[i] = rows[static_cast<long long>(cloud) * Channels + channel(i)];
    }
  }

  POINTMILL_DEVICE void write(char* cache) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (i * group_threads + group_thread() >= Channels) continue;
      reinterpret_cast<float*>(cache)[channel(i)] =
          Maxima ? decode_maximum(values_[i]) : values_[i];
    }
  }

 private:
  static constexpr int count = divide_up(Channels, group_threads);
  static POINTMILL_DEVICE int channel(int i) {
    return min(i * group_threads + group_thread(), Channels - 1);
  }
  float values_[count];
};

/// Depth by Columns numbers, from (first_row, first_column), of a cloud's K by N matrix.
template <typename Format, int Depth, int Columns, int K, int N, bool Maxima>
class CloudMatrix {
 public:
  POINTMILL_DEVICE CloudMatrix(const float* matrices, int cloud, int first_row, int first_column) {
    const float* matrix = matrices + static_cast<long long>(cloud) * (K * N);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int column = min(first_column + item(i) % width, N - 1);
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        const int row = first_row + item(i) / width * 8 + k;
        values_[i][k] = item(i) < items && row < K ? matrix[row * N + column] : 0;
      }
    }
  }

  /// Writes it as a block of weights. Returns false if a number does not fit the format.
  POINTMILL_DEVICE bool write(char* block) const {
    unsigned probe = 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (item(i) >= items) continue;
      const int n = item(i) % width;
      const int eighth = item(i) / width;
      const auto value = [&](int k) {
        return Maxima ? decode_maximum(values_[i][k]) : values_[i][k];
      };
      if constexpr (Format::bytes == 4) {
        const int place = n / 16 * 16 + n % 8 / 2 * 4 + n / 8 % 2 * 2 + n % 2;
#pragma unroll
        for (int k = 0; k < 8; ++k) {
          reinterpret_cast<float*>(block)[(eighth * 8 + k) * width + place] = value(k);
        }
      } else {
        unsigned pairs[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          pairs[k] = Format::pack(value(2 * k), value(2 * k + 1));
          Format::probe_finite(probe, pairs[k]);
        }
        const int place = eighth / 2 * width * 2 + n / 8 * 16 + eighth % 2 * 8 + n % 8;
        reinterpret_cast<uint4*>(block)[place] = {pairs[0], pairs[1], pairs[2], pairs[3]};
      }
    }
    return probe == 0;
  }

 private:
  // An item is eight rows of one column.
  static constexpr int width = padded(Columns);
  static constexpr int items = Depth / 8 * width;
  static constexpr int count = divide_up(items, group_threads);
  static POINTMILL_DEVICE int item(int i) { return i * group_threads + group_thread(); }
  float values_[count][8];
};

}  // namespace pointmill::cuda
