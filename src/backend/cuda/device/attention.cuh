#pragma once

// Attention over patches, with a running softmax: scores never leave the registers. A block takes
// some queries of one head and patch. `batch.starts` are the level's. The buffers are the operands
// and the result; the constants are the table of relative positions, as [heads, 3, 2 * reach + 1].
// `Shape::scale` and the table give scores in powers of two.

#include "cloud_cache.cuh"
#include "formats.cuh"
#include "grid.cuh"
#include "memory.cuh"

namespace pointmill::cuda {

template <typename Shape>
struct Patch {
  static constexpr int channels = Shape::heads * Shape::width;
  static constexpr int block_queries = attention_queries(Shape::width, Shape::Format::bytes);
  static constexpr int parts = divide_up(Shape::patch, block_queries);

  int cloud;
  int first_query;  ///< A place along the curve, as are the next two.
  int end;
  int first_key;
  const int* order;
  const Key* keys;
  const float* x;  ///< At the head's queries.
  float* y;
  const float* table;

  POINTMILL_DEVICE int query_row(int query) const {
    return order[min(first_query + query, end - 1)];
  }
  POINTMILL_DEVICE const float* row(int index) const { return x + index * (3LL * channels); }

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

  /// Channels [first, first + 4) of a key or its value, with zeros past the head and the patch.
  POINTMILL_DEVICE float4 four(int key, bool of_value, int first) const {
    if (key >= end || first >= Shape::width) return {};
    const float* own = row(order[key]) + (of_value ? 2 : 1) * channels + first;
    if constexpr (Shape::width % 4 == 0) return *reinterpret_cast<const float4*>(own);
    const auto at = [&](int i) { return first + i < Shape::width ? own[i] : 0; };
    return {at(0), at(1), at(2), at(3)};
  }
};

template <typename Shape>
POINTMILL_DEVICE void attend_on_tensor_cores(const Patch<Shape>& patch, const Batch& batch) {
  using Format = typename Shape::Format;
  constexpr int depth = padded(Shape::width);
  constexpr int chunk = Shape::patch <= 64 ? 64 : (depth <= 32 && Shape::patch > 128 ? 256 : 128);
  constexpr int step = 64;
  constexpr int tiles = Patch<Shape>::block_queries / tile_rows;
  // The 8 spare numbers put the rows of a matrix in different banks.
  __shared__ __align__(16) unsigned short staged[2][chunk][depth + 8];
  __shared__ short4 cells[Shape::reach < 0 ? 1 : chunk];

  const auto rows_of = [&](int t) {
    Rows at;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = (warp_in_group() * tiles + t) * warp_rows + quad() + half * 8;
      at.row[half] = patch.query_row(query);
      at.valid[half] = patch.first_query + query < patch.end;
    }
    return at;
  };
  Operand<Format, Shape::width> queries[tiles];
  short4 own_cells[tiles][2];
  Tile<Shape::width> results[tiles];
  Tile<1> largest[tiles];
  Tile<1> totals[tiles];
  unsigned probe = 0;
#pragma unroll
  for (int t = 0; t < tiles; ++t) {
    const Rows at = rows_of(t);
    if constexpr (Shape::reach >= 0) {
      own_cells[t][0] = patch.cell(at.row[0]);
      own_cells[t][1] = patch.cell(at.row[1]);
    }
    const auto own =
        load<Shape::width, 3 * Patch<Shape>::channels, Shape::width % 2 == 0>(patch.x, at.row);
    queries[t] = to_operand<Format, false>(
        binary<function::multiply>(own, fill<1>(Shape::scale(), Shape::scale())));
#pragma unroll
    for (const unsigned pair : queries[t].v) Format::probe_finite(probe, pair);
    results[t] = fill<Shape::width>(0, 0);
    largest[t] = fill<1>(-infinity(), -infinity());
    totals[t] = fill<1>(0, 0);
  }

#pragma unroll 1
  for (int first = patch.first_key; first < patch.end; first += chunk) {
    __syncthreads();
#pragma unroll 4
    for (unsigned i = group_thread(); i < chunk * depth / 2; i += group_threads) {
      const int key = i / (depth / 2);
      const int which = i / (depth / 4) % 2;
      const int channel = i % (depth / 4) * 4;
      const float4 four = patch.four(first + key, which == 1, channel);
      const uint2 pairs{Format::pack(four.x, four.y), Format::pack(four.z, four.w)};
      Format::probe_finite(probe, pairs.x);
      Format::probe_finite(probe, pairs.y);
      *reinterpret_cast<uint2*>(&staged[which][key][channel]) = pairs;
    }
    for (int key = threadIdx.x; Shape::reach >= 0 && key < chunk; key += group_threads) {
      cells[key] = patch.cell(patch.order[min(first + key, patch.end - 1)]);
    }
    __syncthreads();
#pragma unroll 1
    for (int base = 0; base < chunk && first + base < patch.end; base += step) {
      Tile<step> scores[tiles] = {};
#pragma unroll
      for (int i = 0; i < step / 16; ++i) {
#pragma unroll
        for (int d = 0; d < depth / 16; ++d) {
          const uint4 b = load_matrices(shared_address(
              &staged[0][base + i * 16 + lane() / 16 * 8 + lane() % 8][d * 16 + (lane() & 8)]));
#pragma unroll
          for (int t = 0; t < tiles; ++t) {
            Format::mma(scores[t].v + i * 8, queries[t].v + d * 4, b.x, b.y);
            Format::mma(scores[t].v + i * 8 + 4, queries[t].v + d * 4, b.z, b.w);
          }
        }
      }
      const int left = patch.end - first - base;
      if (Shape::reach >= 0 || left < step) {
#pragma unroll
        for (int t = 0; t < tiles; ++t) {
#pragma unroll
          for (int i = 0; i < step / 2; ++i) {
            const int key = Tile<step>::column(i);
            if constexpr (Shape::reach >= 0)
              scores[t].v[i] += patch.bias(own_cells[t][Tile<step>::half(i)], cells[base + key]);
            if (key >= left) scores[t].v[i] = -infinity();
          }
        }
      }
      Operand<Format, step> weights[tiles];
#pragma unroll
      for (int t = 0; t < tiles; ++t) {
        Tile<1> top = largest[t];
        reduce_channels<Max>(top, scores[t]);
        top = reduce_quad<Max>(top);
        const Tile<1> kept = fill<1>(power_of_two(largest[t].v[0] - top.v[0]),
                                     power_of_two(largest[t].v[2] - top.v[2]));
        largest[t] = top;
#pragma unroll
        for (int i = 0; i < step / 2; ++i)
          scores[t].v[i] = power_of_two(scores[t].v[i] - top.v[i & 2]);
        results[t] = binary<function::multiply>(results[t], kept);
        totals[t] = binary<function::multiply>(totals[t], kept);
        reduce_channels<Sum>(totals[t], scores[t]);
        weights[t] = to_operand<Format, false>(scores[t]);
      }
#pragma unroll
      for (int i = 0; i < step / 16; ++i) {
#pragma unroll
        for (int d = 0; d < depth / 16; ++d) {
          const uint4 b = load_transposed_matrices(
              shared_address(&staged[1][base + i * 16 + lane() % 16][d * 16 + lane() / 16 * 8]));
#pragma unroll
          for (int t = 0; t < tiles; ++t) {
            Format::mma(results[t].v + d * 8, weights[t].v + i * 4, b.x, b.y);
            Format::mma(results[t].v + d * 8 + 4, weights[t].v + i * 4, b.z, b.w);
          }
        }
      }
    }
  }
#pragma unroll
  for (int t = 0; t < tiles; ++t) {
    const Tile<1> total = reduce_quad<Sum>(totals[t]);
    const Tile<1> share = fill<1>(__fdividef(1, total.v[0]), __fdividef(1, total.v[2]));
    store<Patch<Shape>::channels, Shape::width % 2 == 0>(
        binary<function::multiply>(results[t], share), patch.y, rows_of(t));
  }
  if (probe != 0) report_overflow(batch, 0, patch.cloud);
}

/// A thread for each query.
template <typename Shape>
POINTMILL_DEVICE void attend_in_fp32(const Patch<Shape>& patch) {
  constexpr int fours = divide_up(Shape::width, 4);
  constexpr int chunk = 64;
  constexpr int step = 4;
  __shared__ float4 staged[2][chunk][fours];
  __shared__ short4 cells[chunk];
  const int row = patch.query_row(threadIdx.x);
  const short4 own_cell = patch.cell(row);
  float query[fours * 4];
  float result[fours * 4] = {};
#pragma unroll
  for (int c = 0; c < fours * 4; ++c)
    query[c] = c < Shape::width ? patch.row(row)[c] * Shape::scale() : 0;
  float largest = -infinity();
  float total = 0;
#pragma unroll 1
  for (int first = patch.first_key; first < patch.end; first += chunk) {
    __syncthreads();
    for (int i = threadIdx.x; i < 2 * chunk * fours; i += group_threads) {
      staged[i / fours % 2][i / fours / 2][i % fours] =
          patch.four(first + i / fours / 2, i / fours % 2 == 1, i % fours * 4);
    }
    if (Shape::reach >= 0 && threadIdx.x < chunk) {
      cells[threadIdx.x] =
          patch.cell(patch.order[min(first + static_cast<int>(threadIdx.x), patch.end - 1)]);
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
    patch.y[static_cast<long long>(row) * Patch<Shape>::channels + c] = result[c] * share;
  }
}

template <typename Shape>
POINTMILL_DEVICE void attend(const Launch& launch, const Batch& batch, const Buffers<4>& buffers) {
  using Own = Patch<Shape>;
  wait_and_start_next();
  // Numbered so, the patches of all clouds stay apart, with few gaps and no prefix sum.
  const auto first_patch = [&](int cloud) {
    return batch.starts[cloud].row / Shape::patch + cloud;
  };
  const long long items =
      static_cast<long long>(first_patch(batch.clouds)) * (Own::parts * Shape::heads);
#pragma unroll 1
  for (long long item = blockIdx.x; item < items; item += gridDim.x) {
    const int head = item % Shape::heads;
    const int part = item / Shape::heads % Own::parts;
    const int number = item / (Shape::heads * Own::parts);
    const int cloud = last_cloud(batch, [&](int other) { return first_patch(other) <= number; });
    const int start = batch.starts[cloud].row;
    const int first = start + (number - first_patch(cloud)) * Shape::patch;
    const int end = min(first + Shape::patch, batch.starts[cloud + 1].row);
    const Own patch{
        cloud,
        first + part * Own::block_queries,
        end,
        max(end - Shape::patch, start),
        reinterpret_cast<const int*>(buffers[1]),
        Grid(buffers[2], batch).keys,
        buffers[0] + head * Shape::width,
        buffers[3] + head * Shape::width,
        reinterpret_cast<const float*>(launch.constants) + head * 3 * (2 * Shape::reach + 1)};
    if (patch.first_query >= end) continue;
    if constexpr (Shape::Format::bytes == 2) {
      attend_on_tensor_cores(patch, batch);
    } else {
      attend_in_fp32(patch);
    }
  }
}

}  // namespace pointmill::cuda
