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
  POINTMILL_DEVICE voxel_keys::Table table(int rows) const { return {bricks, 2U * rows + 1}; }

  POINTMILL_DEVICE void clear_table(int rows) const {
    for_each_row(table(rows).size, [&](long long slot) { bricks[slot].name = 0; });
  }

  POINTMILL_DEVICE void fill_table(int rows) const {
    for_each_row(rows, [&](int row) {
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
  const int rows = batch.starts[batch.clouds].row;
  for_each_row(batch.clouds + 1, [&](int cloud) {
    grid.starts[cloud] = batch.starts[cloud];
    grid.depths[cloud] = voxel_keys::depth_for(0);
  });
  sync_team(batch);
  for_each_row(rows, [&](long long point) {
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
  sync_team(batch);
  Key* spare = reinterpret_cast<Key*>(grid.bricks);
  sort_pairs(batch, {grid.keys, grid.sources}, {spare, reinterpret_cast<int*>(spare + rows)}, rows,
             grid.depths[batch.clouds], grid.shares);
  grid.clear_table(rows);
  for_each_row(rows, [&](int row) {
    if (row == 0 || grid.keys[row - 1] != grid.keys[row]) return;
    report_cell(batch, 1, voxel_keys::cloud_of(grid.keys[row]), grid.sources[row]);
  });
  sync_team(batch);
  grid.fill_table(rows);
}

/// The buffers are the finer grid and the new one.
POINTMILL_DEVICE void coarsen(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  const Grid finer(buffers[0], batch);
  const Grid grid(buffers[1], batch);
  const int own_warp = blockIdx.x * team_warps + threadIdx.x / warp_threads;
  // Numbers the first row of each new voxel in this warp's run, from `next` on.
  const auto number_voxels = [&](unsigned next, bool writes) {
    for_own_run(finer.rows(batch), [&](int row, bool inside) {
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
  for_each_row(batch.clouds + 1,
               [&](int cloud) { grid.depths[cloud] = max(finer.depths[cloud] - 1, 0); });
  sync_team(batch);
  unsigned start = 0;
  unsigned total = 0;
#pragma unroll 16
  for (int warp = lane(); warp < gridDim.x * team_warps; warp += warp_threads) {
    total += grid.shares[warp];
    start += warp < own_warp ? grid.shares[warp] : 0;
  }
  const int rows = __reduce_add_sync(all_lanes, total);
  number_voxels(__reduce_add_sync(all_lanes, start), true);
  grid.clear_table(rows);
  sync_team(batch);
  if (blockIdx.x + 1 == gridDim.x) {
    number_tiles(batch, grid.starts, [&](int cloud) {
      int end = cloud + 1 == batch.clouds ? rows : 0;
      for (int past = rows; end < past;) {
        const int middle = end + (past - end) / 2;
        voxel_keys::cloud_of(grid.keys[middle]) <= cloud ? end = middle + 1 : past = middle;
      }
      return end;
    });
  }
  grid.fill_table(rows);
}

/// The buffers are the grid, the order, and room for the sort.
template <int Curve>
POINTMILL_DEVICE void order_along(const Launch&, const Batch& batch, const Buffers<3>& buffers) {
  const Grid grid(buffers[0], batch);
  const int rows = grid.rows(batch);
  const Pairs pairs{reinterpret_cast<Key*>(buffers[2]), reinterpret_cast<int*>(buffers[1])};
  for_each_row(rows, [&](int row) {
    const int cloud = voxel_keys::cloud_of(grid.keys[row]);
    pairs.keys[row] = voxel_keys::in_cloud(
        cloud,
        voxel_keys::curve_code(Curve, voxel_keys::place_of(grid.keys[row]), grid.depths[cloud]));
    pairs.values[row] = row;
  });
  if constexpr (Curve != 0) {
    sync_team(batch);
    sort_pairs(batch, pairs, {pairs.keys + rows, reinterpret_cast<int*>(pairs.keys + 2LL * rows)},
               rows, grid.depths[batch.clouds], grid.shares);
  }
}

/// The buffers are the grid that the taps point into, that of their rows, and the taps.
template <int Taps, int TheirSide, int OwnSide>
POINTMILL_DEVICE void list_taps(const Launch&, const Batch& batch, const Buffers<3>& buffers) {
  wait_and_start_next();
  const Grid among(buffers[TheirSide == 0 ? 1 : 0], batch);
  const Grid around(buffers[OwnSide == 0 ? 0 : 1], batch);
  int* indices = reinterpret_cast<int*>(buffers[2]);
  for_each_row(around.rows(batch), [&](long long row) {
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

}  // namespace pointmill::cuda
