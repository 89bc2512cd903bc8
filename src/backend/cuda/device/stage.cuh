#pragma once

// The frame of a fused stage. A block takes a contiguous run of tiles, and each of its groups
// passes one tile at a time through Stage::tile, which is generated.

#include "cloud_cache.cuh"
#include "pool.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE Rows rows_at(int first, int end, int tile, bool live) {
  Rows at;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = first + warp_in_group() * warp_rows + quad() + half * 8;
    at.row[half] = min(row, end - 1);
    at.valid[half] = live && row < end;
  }
  at.tile = tile;
  at.live = live;
  return at;
}

/// Tiles of 64 clouds.
class CloudTiles {
 public:
  static POINTMILL_DEVICE int count(const Batch& batch) {
    return divide_up(batch.clouds, tile_rows);
  }
  POINTMILL_DEVICE CloudTiles(const Batch&, int) {}

  POINTMILL_DEVICE Rows advance(const Batch& batch, int tile, bool live) {
    Rows at = rows_at(tile * tile_rows, batch.clouds, tile, live);
    at.cloud[0] = at.row[0];
    at.cloud[1] = at.row[1];
    return at;
  }
};

/// Tiles of up to 64 points of one cloud. A single cloud needs no look-up, which spares a robot's
/// call two trips to memory in every stage.
class PointTiles {
 public:
  static POINTMILL_DEVICE int count(const Batch& batch) {
    return batch.clouds == 1 ? divide_up(batch.points, tile_rows) : batch.starts[batch.clouds].tile;
  }

  /// Finds the last cloud that starts at or before the tile, 32 probes at a time.
  POINTMILL_DEVICE PointTiles(const Batch& batch, int first_tile) {
    for (int span = batch.clouds; span > 1;) {
      span = divide_up(span, warp_threads);
      const int probe = cloud_ + lane() * span;
      const bool started = probe < batch.clouds && batch.starts[probe].tile <= first_tile;
      cloud_ += (__popc(__ballot_sync(all_lanes, started)) - 1) * span;
    }
  }

  POINTMILL_DEVICE Rows advance(const Batch& batch, int tile, bool live) {
    CloudStart start{0, 0};
    CloudStart end{batch.points, 0};
    if (batch.clouds > 1) {
      while ((end = batch.starts[cloud_ + 1]).tile <= tile) ++cloud_;
      start = batch.starts[cloud_];
    }
    Rows at = rows_at(start.row + (tile - start.tile) * tile_rows, end.row, tile, live);
    at.cloud[0] = at.cloud[1] = __shfl_sync(all_lanes, cloud_, 0);
    return at;
  }

 private:
  int cloud_ = 0;
};

/// What Stage::tile works with, besides its rows.
template <typename Stage>
struct Group {
  Weights<Stage> weights;
  char* cache;
  int cached_cloud;
  int slot;  ///< The tile's place among those staged for a pooled product.

  /// Whether the cache holds another cloud. If so, the caller refills it.
  POINTMILL_DEVICE bool enter(int cloud) {
    const bool changed = cloud != cached_cloud;
    cached_cloud = cloud;
    return changed;
  }
};

template <typename Stage, int Count>
POINTMILL_DEVICE void run_stage(const Batch& batch, const Buffers<Count>& buffers) {
  start_next_kernel();
  const int groups = group_count();
  const int own_group = group();
  Group<Stage> own{Weights<Stage>(batch.constants),
                   shared + Stage::cache_start + own_group * Stage::cache_bytes, -1};
  wait_for_earlier_kernels();

  // In a round every group takes one tile.
  const int tiles = Stage::Tiles::count(batch);
  const unsigned rounds = divide_up(tiles, groups);
  const unsigned share = rounds / gridDim.x;
  const unsigned extra = rounds % gridDim.x;
  const int own_rounds = share + (blockIdx.x < extra ? 1 : 0);
  const int begin = (blockIdx.x * share + min(blockIdx.x, extra)) * groups;
  const int end = min(begin + own_rounds * groups, tiles);
  own.weights.begin(own_rounds);
  if (own_rounds == 0) return;

  typename Stage::Tiles cursor(batch, begin);
  for (int first = begin; first < end; first += Stage::pass_tiles) {
    const int pass_tiles = min(Stage::pass_tiles, end - first);
#pragma unroll 1
    for (int round = 0; round < pass_tiles; round += groups) {
      own.slot = round + own_group;
      const int tile = first + own.slot;
      Stage::tile(batch, buffers, own, cursor.advance(batch, min(tile, end - 1), tile < end));
    }
    Stage::Pooled::finish(pass_tiles, batch, buffers);
  }
}

}  // namespace pointmill::cuda
