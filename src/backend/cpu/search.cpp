#include "backend/cpu/search.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/point_tree.h"

namespace pointmill::cpu {
namespace {

constexpr std::int64_t task_queries = 64;

void count_from_batch(const SearchJob& job, std::int64_t cloud, std::int32_t* indices) {
  if (job.local) return;
  const auto first = static_cast<std::int32_t>(job.among.starts[cloud]);
  for (int j = 0; j < job.search.channels; ++j) indices[j] += indices[j] < 0 ? 0 : first;
}

void sample_cloud(const SearchJob& job, std::int64_t cloud, const RowKernels& kernels) {
  std::int32_t* indices = job.indices + cloud * job.index_stride;
  if (job.search.kind == OpKind::first_rows) {
    std::iota(indices, indices + job.search.channels, 0);
  } else {
    PointTree(job.among, cloud, job.channels, kernels).farthest(job.search.channels, indices);
  }
  count_from_batch(job, cloud, indices);
}

}  // namespace

void run_search(const SearchJob& job, const RowKernels& kernels, ThreadPool& pool) {
  const std::int64_t clouds = std::ssize(job.among.starts) - 1;
  if (job.search.kind == OpKind::farthest || job.search.kind == OpKind::first_rows) {
    return pool.for_each(
        clouds, [&](std::int64_t cloud, int /*thread*/) { sample_cloud(job, cloud, kernels); });
  }
  std::vector<PointTree> trees(clouds);
  pool.for_each(clouds, [&](std::int64_t cloud, int /*thread*/) {
    trees[cloud] = PointTree(job.among, cloud, job.channels, kernels);
  });
  const std::span<const std::int64_t> starts = job.queries.starts;
  // In the tree's order, one query finds in the cache what the last one read.
  const bool among_themselves =
      job.queries.values == job.among.values && std::ranges::equal(starts, job.among.starts);
  pool.for_each(divide_up(starts.back(), task_queries), [&](std::int64_t task, int /*thread*/) {
    std::int64_t place = task * task_queries;
    std::int64_t cloud = std::ranges::upper_bound(starts, place) - starts.begin() - 1;
    for (const std::int64_t end = std::min(place + task_queries, starts.back()); place < end;
         ++place) {
      while (starts[cloud + 1] <= place) ++cloud;
      const std::int64_t query =
          among_themselves ? starts[cloud] + trees[cloud].order()[place - starts[cloud]] : place;
      std::int32_t* indices = job.indices + query * job.index_stride;
      trees[cloud].neighbours(job.search, job.queries.row(query), indices);
      count_from_batch(job, cloud, indices);
    }
  });
}

}  // namespace pointmill::cpu
