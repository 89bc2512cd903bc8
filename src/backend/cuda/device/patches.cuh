#pragma once

// The frame of an attention. A block takes some queries of one head and patch. `batch.starts` are
// the level's. The buffers are the operands, the result, and the result packed; the constants are
// the table of relative positions, as [heads, 3, 2 * reach + 1]. `Shape::scale` and the table give
// scores in powers of two.

#include "grid.cuh"

namespace pointmill::cuda {

template <typename Shape>
struct Patch {
  static constexpr int channels = Shape::heads * Shape::width;

  int head;
  int first_query;  ///< A place along the curve, as are the next two.
  int end;
  int first_key;
  const int* order;
  const Key* keys;
  const float* table;

  POINTMILL_DEVICE int row_at(int place) const { return order[min(place, end - 1)]; }

  POINTMILL_DEVICE short4 cell(int index) const {
    const voxel_keys::Place place = voxel_keys::place_of(keys[index]);
    // Shifted to fit. Only differences count.
    return make_short4(place.x - 0x8000, place.y - 0x8000, place.z - 0x8000, 0);
  }

  POINTMILL_DEVICE float bias(short4 query, short4 key) const {
    constexpr int reach = Shape::reach;
    const auto entry = [&](int axis, int distance) {
      return table[axis * (2 * reach + 1) + reach + min(max(distance, -reach), reach)];
    };
    return entry(0, query.x - key.x) + entry(1, query.y - key.y) + entry(2, query.z - key.z);
  }
};

template <typename Shape, typename Attend>
POINTMILL_DEVICE void for_own_patches(const Launch& launch, const Batch& batch,
                                      const Buffers<5>& buffers, Attend attend) {
  constexpr int parts = divide_up(Shape::patch, Shape::block_queries);
  wait_and_start_next();
  // Numbered so, the patches of all clouds stay apart, with few gaps and no prefix sum.
  const auto first_patch = [&](int cloud) {
    return batch.starts[cloud].row / Shape::patch + cloud;
  };
  const long long items =
      static_cast<long long>(first_patch(batch.clouds)) * (parts * Shape::heads);
#pragma unroll 1
  for (long long item = blockIdx.x; item < items; item += gridDim.x) {
    const int head = item % Shape::heads;
    const int part = item / Shape::heads % parts;
    const int number = item / (Shape::heads * parts);
    const int cloud = last_cloud(batch, [&](int other) { return first_patch(other) <= number; });
    const int start = batch.starts[cloud].row;
    const int first = start + (number - first_patch(cloud)) * Shape::patch;
    const int end = min(first + Shape::patch, batch.starts[cloud + 1].row);
    if (first + part * Shape::block_queries >= end) continue;
    attend(Patch<Shape>{
        head, first + part * Shape::block_queries, end, max(end - Shape::patch, start),
        reinterpret_cast<const int*>(buffers[1]), Grid(buffers[2], batch).keys,
        reinterpret_cast<const float*>(launch.constants) + head * 3 * (2 * Shape::reach + 1)});
  }
}

}  // namespace pointmill::cuda
