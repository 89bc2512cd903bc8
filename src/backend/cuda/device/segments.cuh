#pragma once

// A thread reduces `Width` adjacent channels of one block or segment, so a warp reads whole rows.

#include "backend/segment_tree.h"

namespace pointmill::cuda {

template <typename T, int Width>
struct alignas(sizeof(T) * Width) Channels {
  T v[Width];
};

template <Combining How, typename T, int Width>
struct ChannelTotal {
  const SegmentJob& job;
  long long part;
  Channels<T, Width> total{};
  bool started = false;

  __device__ __forceinline__ void operator()(int level, long long begin, long long end) {
    // This many loads are in flight together, which hides the latency of memory.
    constexpr int at_once = 8;
    const long long step = level == 0 ? job.row_bytes : job.channels * sizeof(T);
    const char* next = job.levels[level] + begin * step + part * sizeof total;
    for (int left = end - begin; left > 0; left -= at_once, next += at_once * step) {
      Channels<T, Width> rows[at_once];
#pragma unroll
      for (int row = 0; row < at_once; ++row) {
        if (row < left) rows[row] = *reinterpret_cast<const Channels<T, Width>*>(next + row * step);
      }
#pragma unroll
      for (int row = 0; row < at_once; ++row) {
        if (row >= left) break;
#pragma unroll
        for (int i = 0; i < Width; ++i) {
          total.v[i] = started ? combine<How>(total.v[i], rows[row].v[i]) : rows[row].v[i];
        }
        started = true;
      }
    }
  }
};

/// Fills a level, or past the top one, the results.
template <Combining How, typename T, int Width>
__device__ __forceinline__ void reduce_level(const SegmentJob& job, int level) {
  const long long parts = job.channels / Width;
  const long long thread = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  const long long row = thread / parts;
  ChannelTotal<How, T, Width> take{job, thread - row * parts};
  if (level <= job.top_level) {
    if (row >= job.rows / block_span(level) || !lies_in_one_segment(job, level, row)) return;
    take(level - 1, row * block_rows(level), (row + 1) * block_rows(level));
    reinterpret_cast<Channels<T, Width>*>(job.levels[level])[thread] = take.total;
    return;
  }
  if (row >= job.segments) return;
  const long long begin = row == 0 ? 0 : job.offset[row - 1];
  const long long end = job.offset[row];
  cover_rows(job.top_level, begin, end, take);
  if (job.mean && end > begin) {
#pragma unroll
    for (int i = 0; i < Width; ++i) take.total.v[i] /= static_cast<T>(end - begin);
  }
  reinterpret_cast<Channels<T, Width>*>(job.results)[thread] = take.total;
}

}  // namespace pointmill::cuda
