#pragma once

// The frame of a fused stage. A block takes a contiguous run of tiles, and each of its groups
// passes one tile at a time through Stage::tile, which is generated.

#include "cloud_cache.cuh"
#include "convolution.cuh"
#include "pool.cuh"
#include "pooled_product.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE Rows rows_at(int first, int end, int tile, bool live) {
  Rows at;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = first + warp_in_group() * warp_rows + quad() + half * 8;
    at.row[half] = min(row, end - 1);
    at.valid[half] = live && row < end;
  }
  at.piece = tile * 4LL + warp_in_group();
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

/// Tiles of up to 64 points or voxels of one cloud. A single cloud needs no look-up, which spares a
/// robot's call two trips to memory in every stage.
template <bool Voxels>
class RaggedTiles {
 public:
  /// Only the device knows how many voxels there are. `batch.starts` are their level's.
  static POINTMILL_DEVICE bool is_known(const Batch& batch) { return !Voxels && batch.clouds == 1; }
  static POINTMILL_DEVICE int count(const Batch& batch) {
    return is_known(batch) ? divide_up(batch.points, tile_rows) : batch.starts[batch.clouds].tile;
  }

  /// Finds the last cloud that starts at or before the tile, 32 probes at a time.
  POINTMILL_DEVICE RaggedTiles(const Batch& batch, int first_tile) {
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
    if (!is_known(batch)) {
      while ((end = batch.starts[cloud_ + 1]).tile <= tile) ++cloud_;
      start = batch.starts[cloud_];
    }
    Rows at = rows_at(start.row + (tile - start.tile) * tile_rows, end.row, tile, live);
    at.parent[0] = at.parent[1] = at.cloud[0] = at.cloud[1] = __shfl_sync(all_lanes, cloud_, 0);
    return at;
  }

 private:
  int cloud_ = 0;
};

using PointTiles = RaggedTiles<false>;
using VoxelTiles = RaggedTiles<true>;

/// A warp takes two voxels, and each of its quads an eighth of their channels.
class SpreadTiles {
 public:
  static POINTMILL_DEVICE int count(const Batch& batch) {
    return divide_up(batch.starts[batch.clouds].row, spread_rows);
  }
  POINTMILL_DEVICE SpreadTiles(const Batch& batch, int) : rows_(batch.starts[batch.clouds].row) {}

  POINTMILL_DEVICE Rows advance(const Batch&, int tile, bool live) {
    Rows at;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = tile * spread_rows + warp_in_group() * 2 + half;
      at.row[half] = min(row, rows_ - 1);
      at.valid[half] = live && row < rows_;
      at.cloud[half] = ~at.row[half];
    }
    return at;
  }

 private:
  int rows_;
};

/// Tiles of rows of which each parent has `Size`. A warp takes a piece of one parent's rows. A
/// cloud has `Parents` parents, or 0 if they are its points.
template <int Size, int Parents>
class PieceTiles {
 public:
  static POINTMILL_DEVICE int count(const Batch& batch) { return (all_pieces(batch) + 3) / 4; }
  POINTMILL_DEVICE PieceTiles(const Batch&, int) {}

  POINTMILL_DEVICE Rows advance(const Batch& batch, int tile, bool live) {
    const int own = tile * 4 + warp_in_group();
    const unsigned piece = min(own, all_pieces(batch) - 1);
    const int parent = piece / pieces;
    Rows at;
    at.piece = piece;
    at.live = live && own == piece;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int place = piece % pieces * warp_rows + quad() + half * 8;
      at.row[half] = parent * Size + min(place, Size - 1);
      at.valid[half] = at.live && place < Size;
      at.parent[half] = parent;
      at.cloud[half] = Parents == 0 ? ~parent : parent / (Parents == 0 ? 1 : Parents);
    }
    return at;
  }

 private:
  static constexpr int pieces = divide_up(Size, warp_rows);
  static POINTMILL_DEVICE int all_pieces(const Batch& batch) {
    return count_rows<Parents>(batch) * pieces;
  }
};

/// For a tile of points that each have `Size` neighbours, one neighbour of each.
template <int Size>
POINTMILL_DEVICE Rows neighbours_of(Rows at, int turn) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    at.parent[half] = at.row[half];
    at.row[half] = at.row[half] * Size + turn;
  }
  return at;
}

/// What Stage::tile works with, besides its rows.
template <typename Stage>
struct Group {
  Weights<Stage> weights;
  char* cache;
  int cloud;
  bool new_cloud;  ///< Whether the cache holds another cloud than the tile's.
  int slot;        ///< The tile's place among those staged for a pooled product.
  Guard guard;
};

/// A block's tiles. In each round, every group takes one.
struct Share {
  int rounds;
  int begin;
  int end;

  POINTMILL_DEVICE Share(int tiles, int groups) {
    const unsigned all_rounds = groups == 1 ? tiles : divide_up(tiles, max_groups);
    // A small batch has a block for each round, and skips the division.
    const unsigned each = all_rounds <= gridDim.x ? 0 : all_rounds / gridDim.x;
    const unsigned extra = all_rounds - each * gridDim.x;
    rounds = each + (blockIdx.x < extra ? 1 : 0);
    begin = (blockIdx.x * each + min(blockIdx.x, extra)) * groups;
    end = min(begin + rounds * groups, tiles);
  }
};

template <typename Stage, int Count>
POINTMILL_DEVICE void run_stage(const Launch& launch, const Batch& batch,
                                const Buffers<Count>& buffers) {
  using Tiles = typename Stage::Tiles;
  const int own_group = group();
  Group<Stage> own{Weights<Stage>(launch),
                   shared + Stage::cache_start + own_group * Stage::cache_bytes, -1};
  // With one cloud the tiles are known, and Stage::tile waits only where it has to.
  const auto find_share = [&] {
    if (batch.clouds > 1 || Stage::on_voxels) wait_and_start_next();
    return Share(Tiles::count(batch), launch.groups);
  };
  if constexpr (Weights<Stage>::has_feeder) {
    if (own_group == launch.groups) return own.weights.feed([&] { return find_share().rounds; });
  }
  own.weights.begin();

  const Share share = find_share();
  Tiles cursor(batch, share.begin);
  for (int first = share.begin; first < share.end; first += Stage::pass_tiles) {
    const int pass_tiles = min(Stage::pass_tiles, share.end - first);
#pragma unroll 1
    for (int round = 0; round < pass_tiles; round += launch.groups) {
      own.slot = round + own_group;
      const int tile = first + own.slot;
      const Rows at = cursor.advance(batch, min(tile, share.end - 1), tile < share.end);
      own.new_cloud = at.cloud[0] != own.cloud;
      own.cloud = at.cloud[0];
      own.guard = {};
      Stage::tile(launch, batch, buffers, own, at);
      own.guard.report(batch, at.cloud[0]);
    }
    Stage::Pooled::finish(pass_tiles, launch, buffers);
  }
  wait_for_earlier_kernels();
  own.weights.end();
}

}  // namespace pointmill::cuda
