#pragma once

// The kernels that make levels of voxels, their taps and their curves. `batch` is that of the
// points.

#include "backend/voxel_table.h"
#include "plan_batch.cuh"
#include "team.cuh"

namespace pointmill::cuda {

struct Grid {
  CloudStart* starts;
  int* depths;
  unsigned* shares;
  Key* keys;
  int* sources;
  voxel_keys::Brick* bricks;

  POINTMILL_DEVICE Grid(float* buffer, const Batch& batch) {
    static_assert(sizeof(voxel_keys::Brick) == 24);
    char* bytes = reinterpret_cast<char*>(buffer);
    const GridLayout layout{batch.points, batch.clouds};
    starts = reinterpret_cast<CloudStart*>(bytes);
    depths = reinterpret_cast<int*>(bytes + layout.depths);
    shares = reinterpret_cast<unsigned*>(bytes + layout.shares);
    keys = reinterpret_cast<Key*>(bytes + layout.keys);
    sources = reinterpret_cast<int*>(bytes + layout.sources);
    bricks = reinterpret_cast<voxel_keys::Brick*>(bytes + layout.table);
  }

  POINTMILL_DEVICE int rows(const Batch& batch) const { return starts[batch.clouds].row; }
  POINTMILL_DEVICE voxel_keys::Table table(int rows) const {
    return {bricks, static_cast<unsigned>(GridLayout{rows, 0}.slots)};
  }

  POINTMILL_DEVICE void clear_table(const Team& team, int rows) const {
    for_each_row(team, table(rows).size, [&](long long slot) { bricks[slot].name = 0; });
  }

  POINTMILL_DEVICE void fill_table(const Team& team, int rows) const {
    for_each_row(team, rows, [&](int row) {
      if (row > 0 && voxel_keys::brick_name(keys[row - 1]) == voxel_keys::brick_name(keys[row]))
        return;
      const voxel_keys::Brick brick = voxel_keys::brick_at(keys, row, rows);
      unsigned slot = table(rows).first_slot(brick.name);
      while (atomicCAS(&bricks[slot].name, 0, brick.name) != 0) slot = table(rows).next_slot(slot);
      bricks[slot].occupied = brick.occupied;
      bricks[slot].first_row = brick.first_row;
    });
  }
};

/// `fault` is a CellFault. A cloud whose input is not finite has its own report.
POINTMILL_DEVICE void report_cell(const Batch& batch, Key fault, int cloud, unsigned point) {
  if (batch.non_finite[cloud] == 0)
    atomicMax(&batch.status->inverted_bad_cell, ~(fault << 32 | point));
}

/// The buffers are the cells and the grid. A bad cell still gets a voxel.
POINTMILL_DEVICE void sort_points(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  const Grid grid(buffers[1], batch);
  const Team team = all_blocks(batch);
  const int rows = batch.starts[batch.clouds].row;
  for_each_row(team, batch.clouds + 1, [&](int cloud) {
    grid.starts[cloud] = batch.starts[cloud];
    grid.depths[cloud] = voxel_keys::depth_for(0);
  });
  sync_team(team);
  for_each_row(team, rows, [&](long long point) {
    const int cloud = cloud_of_row(batch, point);
    const float* cell = buffers[0] + 3 * point;
    voxel_keys::Place place{};
    if (voxel_keys::is_cell(cell[0]) && voxel_keys::is_cell(cell[1]) &&
        voxel_keys::is_cell(cell[2])) {
      place = {static_cast<int>(cell[0]), static_cast<int>(cell[1]), static_cast<int>(cell[2])};
    } else {
      report_cell(batch, 0, cloud, point);
    }
    grid.keys[point] = voxel_keys::in_cloud(cloud, voxel_keys::z_code(place));
    grid.sources[point] = point;
    const unsigned alike = __match_any_sync(__activemask(), cloud);
    const int depth =
        voxel_keys::depth_for(__reduce_max_sync(alike, max(place.x, max(place.y, place.z))));
    if (count_lanes_before(alike) == 0 && depth > __ldcg(grid.depths + cloud)) {
      atomicMax(grid.depths + cloud, depth);
      atomicMax(grid.depths + batch.clouds, depth);
    }
  });
  sync_team(team);
  Key* spare = reinterpret_cast<Key*>(grid.bricks);
  sort_pairs(team, batch.clouds, {grid.keys, grid.sources},
             {spare, reinterpret_cast<int*>(spare + rows)}, rows, grid.depths[batch.clouds],
             grid.shares);
  grid.clear_table(team, rows);
  for_each_row(team, rows, [&](int row) {
    if (row == 0 || grid.keys[row - 1] != grid.keys[row]) return;
    report_cell(batch, 1, voxel_keys::cloud_of(grid.keys[row]), grid.sources[row]);
  });
  sync_team(team);
  grid.fill_table(team, rows);
}

/// The buffers are the finer grid and the new one.
template <int Level>
POINTMILL_DEVICE void coarsen(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  const Grid finer(buffers[0], batch);
  const Grid grid(buffers[1], batch);
  const Team team = all_blocks(batch);
  const int own_warp = blockIdx.x * team_warps + threadIdx.x / warp_threads;
  // Numbers the first row of each new voxel in this warp's run, from `next` on.
  const auto number_voxels = [&](unsigned next, bool writes) {
    for_own_run(team, finer.rows(batch), [&](int row, bool inside) {
      const Key key = inside ? voxel_keys::parent_of(finer.keys[row]) : 0;
      const bool begins = inside && (row == 0 || voxel_keys::parent_of(finer.keys[row - 1]) != key);
      const unsigned beginners = __ballot_sync(all_lanes, begins);
      if (begins && writes) grid.keys[next + count_lanes_before(beginners)] = key;
      next += __popc(beginners);
    });
    return next;
  };
  const unsigned share = number_voxels(0, false);
  if (lane() == 0) grid.shares[own_warp] = share;
  for_each_row(team, batch.clouds + 1,
               [&](int cloud) { grid.depths[cloud] = max(finer.depths[cloud] - 1, 0); });
  sync_team(team);
  unsigned start = 0;
  unsigned total = 0;
#pragma unroll 16
  for (int warp = lane(); warp < gridDim.x * team_warps; warp += warp_threads) {
    total += grid.shares[warp];
    start += warp < own_warp ? grid.shares[warp] : 0;
  }
  const int rows = __reduce_add_sync(all_lanes, total);
  number_voxels(__reduce_add_sync(all_lanes, start), true);
  grid.clear_table(team, rows);
  sync_team(team);
  if (blockIdx.x + 1 == gridDim.x) {
    if (threadIdx.x == 0) batch.status->voxels[Level] = rows;
    number_tiles(batch, grid.starts, [&](int cloud) {
      int end = cloud + 1 == batch.clouds ? rows : 0;
      for (int past = rows; end < past;) {
        const int middle = end + (past - end) / 2;
        voxel_keys::cloud_of(grid.keys[middle]) <= cloud ? end = middle + 1 : past = middle;
      }
      return end;
    });
  }
  grid.fill_table(team, rows);
}

/// Each job has three buffers: the grid, the order, and room for the sort. Sorts wait more than
/// they work, so all run at once, with blocks in proportion to their rows.
template <int... Curves, int Count>
POINTMILL_DEVICE void order_along(const Launch&, const Batch& batch,
                                  const Buffers<Count>& buffers) {
  constexpr int jobs = sizeof...(Curves);
  constexpr int curves[] = {Curves...};
  int rows_of[jobs];
  long long all_rows = 1;
#pragma unroll
  for (int job = 0; job < jobs; ++job) {
    rows_of[job] = Grid(buffers[3 * job], batch).rows(batch);
    all_rows += rows_of[job] / (curves[job] == 0 ? 8 : 1);  // Rows are in Z-order as they are.
  }
  Team team{-1};
  int curve = 0;
  float* own[3];
#pragma unroll
  for (int job = 0, first = 0; job < jobs; ++job) {
    const int blocks = 1 + static_cast<long long>(gridDim.x - jobs) *
                               (rows_of[job] / (curves[job] == 0 ? 8 : 1)) / all_rows;
    if (blockIdx.x >= first) {
      team = {static_cast<int>(blockIdx.x) - first, blocks, batch.status->barriers + job};
      curve = curves[job];
      for (int i = 0; i < 3; ++i) own[i] = buffers[3 * job + i];
    }
    first += blocks;
  }
  if (team.block >= team.blocks) return;
  const Grid grid(own[0], batch);
  const int rows = grid.rows(batch);
  unsigned* shares = reinterpret_cast<unsigned*>(own[2]);
  const Pairs pairs{reinterpret_cast<Key*>(shares + most_grid_blocks * radix_digits),
                    reinterpret_cast<int*>(own[1])};
  for_each_row(team, rows, [&](int row) {
    pairs.values[row] = row;
    if (curve == 0) return;
    const int cloud = voxel_keys::cloud_of(grid.keys[row]);
    pairs.keys[row] = voxel_keys::in_cloud(
        cloud,
        voxel_keys::curve_code(curve, voxel_keys::place_of(grid.keys[row]), grid.depths[cloud]));
  });
  if (curve == 0) return;
  sync_team(team);
  sort_pairs(team, batch.clouds, pairs,
             {pairs.keys + rows, reinterpret_cast<int*>(pairs.keys + 2LL * rows)}, rows,
             grid.depths[batch.clouds], shares);
}

template <int Taps, int TheirSide, int OwnSide>
struct TapsJob {
  /// The buffers are the grid that the taps point into, that of their rows, and the taps.
  static POINTMILL_DEVICE void run(const Batch& batch, float* const* buffers) {
    const Grid among(buffers[TheirSide == 0 ? 1 : 0], batch);
    const Grid around(buffers[OwnSide == 0 ? 0 : 1], batch);
    int* indices = reinterpret_cast<int*>(buffers[2]);
    for_each_row(all_blocks(batch), around.rows(batch), [&](long long row) {
      if constexpr (TheirSide == 0) {
        indices[row] = around.sources[row];
      } else if constexpr (OwnSide == 0) {
        indices[around.sources[row]] = row;
      } else {
        int* own = indices + row / tap_rows * tap_rows * Taps + row % tap_rows;
        voxel_keys::find_taps(among.table(among.rows(batch)), voxel_keys::among(TheirSide, OwnSide),
                              Taps, around.keys[row],
                              [&](int tap, int found) { own[tap * tap_rows] = found; });
      }
    });
  }
};

/// A row of blocks for each job.
template <typename... Jobs, int Count>
POINTMILL_DEVICE void list_taps(const Launch&, const Batch& batch, const Buffers<Count>& buffers) {
  wait_and_start_next();
  int job = 0;
  ((job == blockIdx.y ? Jobs::run(batch, buffers.values + 3 * job) : void(), ++job), ...);
}

}  // namespace pointmill::cuda
