#pragma once

// A group keeps its current cloud's matrices and broadcast rows in shared memory of its own.
// Each is read into registers first and written later, so that all the reads overlap.

#include "faults.cuh"
#include "formats.cuh"
#include "memory.cuh"

namespace pointmill::cuda {

/// Read afresh, or addresses that are seldom needed would be kept in registers all the time.
POINTMILL_DEVICE unsigned group_thread() {
  unsigned thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread % group_threads;
}

POINTMILL_DEVICE void publish_cache() {
  publish_to_tensor_cores();
  sync_group();
}

template <int Channels, bool Maxima>
class CloudRow {
 public:
  POINTMILL_DEVICE CloudRow(const float* rows, int cloud) {
    const float* own = opaque(rows + static_cast<long long>(cloud) * Channels + thread_);
#pragma unroll
    for (int i = 0; i < count; ++i) values_[i] = has(i) ? own[i * group_threads] : 0;
  }

  POINTMILL_DEVICE void write(char* cache) const {
    float* own = reinterpret_cast<float*>(cache) + thread_;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (has(i)) own[i * group_threads] = Maxima ? decode_maximum(values_[i]) : values_[i];
    }
  }

 private:
  static constexpr int count = divide_up(Channels, group_threads);
  POINTMILL_DEVICE bool has(int i) const {
    return (i + 1) * group_threads <= Channels || i * group_threads + thread_ < Channels;
  }
  unsigned thread_ = group_thread();
  float values_[count];
};

/// Depth by Columns numbers, from (first_row, first_column), of a cloud's K by N matrix.
template <typename Format, int Depth, int Columns, int K, int N, bool Maxima>
class CloudMatrix {
 public:
  POINTMILL_DEVICE CloudMatrix(const float* matrices, int cloud, int first_row, int first_column) {
    const float* own = opaque(matrices + static_cast<long long>(cloud) * (K * N) +
                              ((first_row + own_row()) * N + first_column + own_column()));
#pragma unroll
    for (int i = 0; i < count; ++i) {
      // Padding repeats the last column, and has rows of zeros.
      const int column =
          Columns % 16 == 0 ? column_step(i) : min(column_step(i), Columns - 1 - own_column());
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        const bool real = has(i) && (K % 16 == 0 || first_row + own_row() + row_step(i) + k < K);
        values_[i][k] = real ? own[(row_step(i) + k) * N + column] : 0;
      }
    }
  }

  /// Writes it as a block of weights. Returns false if a number does not fit the format.
  POINTMILL_DEVICE bool write(char* block) const {
    unsigned probe = 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if (!has(i)) continue;
      const auto value = [&](int k) {
        return Maxima ? decode_maximum(values_[i][k]) : values_[i][k];
      };
      if constexpr (Format::bytes == 4) {
        unsigned* own =
            reinterpret_cast<unsigned*>(block) + Format::place(own_row(), own_column(), width);
#pragma unroll
        for (int k = 0; k < 8; ++k) {
          own[Format::place(row_step(i) + k, column_step(i), width)] = Format::round(value(k));
        }
      } else {
        unsigned pairs[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          pairs[k] = Format::pack(value(2 * k), value(2 * k + 1));
          Format::probe_finite(probe, pairs[k]);
        }
        const int place = half_place(own_row() + row_step(i), own_column(), width) +
                          half_place(0, column_step(i), width);
        *reinterpret_cast<uint4*>(block + place * 2) = {pairs[0], pairs[1], pairs[2], pairs[3]};
      }
    }
    return probe == 0;
  }

 private:
  // A thread takes eight rows of one column at a time. The group forms a rectangle, which steps
  // over the block, so that all addresses are constant offsets from a thread's first.
  static constexpr int width = padded(Columns);
  static constexpr int across = (width & -width) < 64 ? (width & -width) : 64;
  static constexpr int down = group_threads / across * 8;
  static constexpr int count = width / across * divide_up(Depth, down);
  POINTMILL_DEVICE int own_column() const { return thread_ % across; }
  POINTMILL_DEVICE int own_row() const { return thread_ / across * 8; }
  static POINTMILL_DEVICE int column_step(int i) { return i % (width / across) * across; }
  static POINTMILL_DEVICE int row_step(int i) { return i / (width / across) * down; }
  POINTMILL_DEVICE bool has(int i) const {
    return row_step(i) + down <= Depth || own_row() + row_step(i) < Depth;
  }
  unsigned thread_ = group_thread();
  float values_[count][8];
};

}  // namespace pointmill::cuda
