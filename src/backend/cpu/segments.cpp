#include <algorithm>

#include "backend/cpu/host_tensors.h"
#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace pointmill::cpu {
namespace {

/// Reduces the rows that it is given into one.
template <Combining How, typename T>
struct RowTotal {
  const SegmentJob& job;
  T* totals;
  bool started = false;

  void operator()(int level, long long begin, long long end) {
    const long long step = level == 0 ? job.row_bytes : job.channels * sizeof(T);
    for (long long row = begin; row < end; ++row, started = true) {
      const T* values = reinterpret_cast<const T*>(job.levels[level] + row * step);
      started ? add(totals, values, job.channels) : void(std::copy_n(values, job.channels, totals));
    }
  }

  // The inner loop has a fixed length, so that the compiler vectorises it.
  static void add(T* __restrict sums, const T* __restrict values, long long channels) {
    constexpr int line = 64 / sizeof(T);
    constexpr int lines_ahead = 32;
    for (; channels >= line; channels -= line, sums += line, values += line) {
      __builtin_prefetch(values + lines_ahead * line);
#pragma GCC unroll 4
      for (int i = 0; i < line; ++i) sums[i] = combine<How>(sums[i], values[i]);
    }
    for (int i = 0; i < channels; ++i) sums[i] = combine<How>(sums[i], values[i]);
  }
};

template <typename T>
void divide_row(T* values, long long channels, T divisor) {
  for (; channels >= 4; channels -= 4, values += 4) {
    for (int i = 0; i < 4; ++i) values[i] /= divisor;
  }
  for (int i = 0; i < channels; ++i) values[i] /= divisor;
}

/// Calls `task(index)` in parallel, in stretches that read memory in order.
template <typename Task>
void for_each_in_stretches(ThreadPool& pool, long long count, const Task& task) {
  const long long stretch = std::max(1LL, count / (64LL * pool.threads()));
  pool.for_each(divide_up(count, stretch), [&](long long part, int /*thread*/) {
    const long long end = std::min(count, (part + 1) * stretch);
    for (long long index = part * stretch; index < end; ++index) task(index);
  });
}

template <Combining How, typename T>
void reduce_levels(const SegmentJob& job) {
  ThreadPool pool(threads_to_move(job.rows * job.channels * sizeof(T)));
  for (int level = 1; level <= job.top_level; ++level) {
    for_each_in_stretches(pool, job.rows / block_span(level), [&](long long block) {
      if (!lies_in_one_segment(job, level, block)) return;
      RowTotal<How, T> total{job, reinterpret_cast<T*>(job.levels[level]) + block * job.channels};
      total(level - 1, block * block_rows(level), (block + 1) * block_rows(level));
    });
  }
  for_each_in_stretches(pool, job.segments, [&](long long segment) {
    const long long begin = segment == 0 ? 0 : job.offset[segment - 1];
    const long long count = job.offset[segment] - begin;
    T* results = reinterpret_cast<T*>(job.results) + segment * job.channels;
    RowTotal<How, T> total{job, results};
    cover_rows(job.top_level, begin, begin + count, total);
    if (count == 0) std::fill_n(results, job.channels, T{});
    if (count == 0 || !job.mean) return;
    divide_row(results, job.channels, static_cast<T>(count));
  });
}

template <typename T>
void reduce_numbers(const SegmentJob& job) {
  if (job.combining == Combining::sum) return reduce_levels<Combining::sum, T>(job);
  if (job.combining == Combining::min) return reduce_levels<Combining::min, T>(job);
  reduce_levels<Combining::max, T>(job);
}

}  // namespace

void reduce_segments(const SegmentJob& job) {
  if (job.type == Scalar::float32) return reduce_numbers<float>(job);
  job.type == Scalar::float64 ? reduce_numbers<double>(job) : reduce_numbers<long long>(job);
}

}  // namespace pointmill::cpu
