#pragma once

// Ball queries and nearest neighbours among positions. A warp takes a query, and looks into 32
// boxes or rows at a time.

#include "point_tree.cuh"

namespace pointmill::cuda {

template <bool ByRow>
struct KeyFor {
  using Type = unsigned long long;
};
template <>
struct KeyFor<true> {
  using Type = unsigned;
};

/// Calls `visit(first + i)` for each of up to 32 boxes that is within `bound`, the nearest first.
/// The visits may lower the bound.
template <typename Visit>
POINTMILL_DEVICE void visit_boxes(const Box* boxes, int first, int count, float4 query,
                                  const unsigned& bound, Visit visit) {
  unsigned own = first + lane() < count ? boxes[first + lane()].reach(query) : no_distance;
  for (unsigned least; (least = __reduce_min_sync(all_lanes, own)) <= bound;) {
    const int chosen = __ffs(__ballot_sync(all_lanes, own == least)) - 1;
    if (lane() == chosen) own = no_distance;
    visit(first + chosen);
  }
}

/// `Radius` is the bits of its square.
template <int Channels, int Size, int QuerySize, int Count, bool ByRow, unsigned Radius>
POINTMILL_DEVICE void find_neighbours(const Launch& launch, const Batch& batch,
                                      const SearchBuffers& buffers) {
  wait_and_start_next();
  const Level<QuerySize> queries{batch.query_starts};
  const int cloud = queries.template cloud_of_run<search_warps>(blockIdx.x, batch.clouds);
  const int place = (blockIdx.x - queries.template first_run<search_warps>(cloud)) * search_warps +
                    threadIdx.x / warp_threads;
  if (place >= queries.count(cloud)) return;
  const long long row = queries.first(cloud) + place;
  const float4 query = load_position<Channels>(buffers[2], row);
  const Tree tree(buffers[1], Level<Size>{batch.starts}, cloud);

  using Key = typename KeyFor<ByRow>::Type;
  BestKeys<Key, Count> best;
  unsigned bound = Radius;
  const auto take_bucket = [&](int bucket) {
    const int own = bucket * bucket_rows + lane();
    const float4 position = tree.points[min(own, tree.rows - 1)];
    const unsigned distance = distance_between(query, position);
    const auto key = static_cast<Key>(key_of(distance, __float_as_uint(position.w)));
    best.offer(own < tree.rows && distance <= Radius ? key : best.none);
    if constexpr (!ByRow) bound = min(Radius, static_cast<unsigned>(best.worst() >> 32));
  };

  // The nearest run comes first, so that the bound is soon low.
  const int runs = divide_up(tree.buckets, warp_threads);
  int nearest = 0;
  if (!ByRow && runs > warp_threads) {
    unsigned least = no_distance;
    for (int run = lane(); run < runs; run += warp_threads) {
      const unsigned distance = tree.run_boxes[run].reach(query);
      if (distance < least) least = distance, nearest = run - lane();
    }
    nearest =
        __reduce_max_sync(all_lanes, least == __reduce_min_sync(all_lanes, least) ? nearest : 0);
  }
#pragma unroll 1
  for (int first = 0; first < runs; first += warp_threads) {
    const int own = first == 0 ? nearest : (first == nearest ? 0 : first);
    visit_boxes(tree.run_boxes, own, runs, query, bound, [&](int run) {
      visit_boxes(tree.boxes, run * warp_threads, tree.buckets, query, bound, take_bucket);
    });
  }
  best.write(reinterpret_cast<int*>(buffers[3]) + row * Count, launch.local ? 0 : tree.first, true);
}

}  // namespace pointmill::cuda
