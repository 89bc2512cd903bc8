#include "backend/reference/voxels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "batch/voxel_keys.h"
#include "program/analysis.h"
#include "program/evaluate.h"

namespace pointmill::reference {
namespace {

using Cell = std::array<int, 3>;
using Values = std::vector<double>;

std::vector<Cell> cells_in(std::span<const double> grid) {
  std::vector<Cell> cells(grid.size() / 3);
  for (std::size_t i = 0; i < grid.size(); ++i) cells[i / 3][i % 3] = static_cast<int>(grid[i]);
  return cells;
}

Cell halved(const Cell& cell) { return {cell[0] / 2, cell[1] / 2, cell[2] / 2}; }

Values make_grid(const std::vector<Cell>& cells, bool coarser) {
  std::map<voxel_keys::Key, Cell> sorted;
  for (Cell cell : cells) {
    if (coarser) cell = halved(cell);
    sorted[voxel_keys::z_code({cell[0], cell[1], cell[2]})] = cell;
  }
  Values grid;
  for (const auto& [code, cell] : sorted) grid.insert(grid.end(), cell.begin(), cell.end());
  return grid;
}

Values find_adjacent(const std::vector<Cell>& among, const std::vector<Cell>& around, int taps,
                     int among_side, int around_side) {
  std::map<Cell, double> rows;
  for (const Cell& cell : among) rows.emplace(cell, rows.size());
  const int side = static_cast<int>(std::lround(std::cbrt(taps)));
  Values indices;
  for (const Cell& own : around) {
    for (int tap = 0; tap < taps; ++tap) {
      const Cell step{tap / side / side, tap / side % side, tap % side};
      Cell cell = own;
      for (int axis = 0; axis < 3 && among_side > 0 && around_side > 0; ++axis) {
        if (among_side == around_side) cell[axis] += step[axis] - side / 2;
        if (among_side < around_side) cell[axis] = 2 * own[axis] + step[axis];
        if (among_side > around_side)
          cell[axis] = taps == 1 || own[axis] % 2 == step[axis] ? own[axis] / 2 : -1;
      }
      indices.push_back(rows.contains(cell) ? rows[cell] : -1);
    }
  }
  return indices;
}

Values order_along(Curve curve, const std::vector<Cell>& cells, int depth) {
  Values order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](double row) {
    const Cell& cell = cells[static_cast<std::size_t>(row)];
    return voxel_keys::curve_code(static_cast<int>(curve), {cell[0], cell[1], cell[2]}, depth);
  });
  return order;
}

Values take_windows(const Values& x, std::size_t channels, const Values& indices) {
  Values taken(indices.size() * channels);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    const double row = indices[i / channels];
    if (row >= 0) taken[i] = x[static_cast<std::size_t>(row) * channels + i % channels];
  }
  return taken;
}

Values take_maxima(const Values& x, std::size_t channels, const Values& indices, std::size_t taps) {
  Values maxima(indices.size() / taps * channels);
  for (std::size_t i = 0; i < maxima.size(); ++i) {
    Values found;
    for (const double row : std::span(indices).subspan(i / channels * taps, taps)) {
      if (row >= 0) found.push_back(x[static_cast<std::size_t>(row) * channels + i % channels]);
    }
    maxima[i] = evaluate(Reduction::max, found);
  }
  return maxima;
}

double relative_bias(const Operation& attention, const Cell& query, const Cell& key, int head) {
  if (attention.weights.empty()) return 0;
  const int reach = table_reach(attention);
  double bias = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int entry =
        axis * (2 * reach + 1) + reach + std::clamp(query[axis] - key[axis], -reach, reach);
    bias += attention.weights[entry * attention.heads + head];
  }
  return bias;
}

Values attend(const Operation& attention, const Values& x, const Values& order,
              const std::vector<Cell>& cells) {
  const std::size_t channels = attention.channels;
  const std::size_t width = channels / attention.heads;
  const std::size_t patch = std::min<std::size_t>(attention.patch, order.size());
  Values result(order.size() * channels);
  Values weights(patch);
  for (std::size_t place = 0; place < order.size(); ++place) {
    const std::size_t first = std::min(place / patch * patch, order.size() - patch);
    const auto query = static_cast<std::size_t>(order[place]);
    const auto key = [&](std::size_t j) { return static_cast<std::size_t>(order[first + j]); };
    for (int head = 0; head < attention.heads; ++head) {
      const auto part = [&](std::size_t row, int which) {
        return &x[(3 * row + which) * channels + head * width];
      };
      for (std::size_t j = 0; j < patch; ++j) {
        weights[j] = attention.alpha * std::inner_product(part(query, 0), part(query, 0) + width,
                                                          part(key(j), 1), 0.0) +
                     relative_bias(attention, cells[query], cells[key(j)], head);
      }
      const double largest = evaluate(Reduction::max, weights);
      for (double& weight : weights) weight = std::exp(weight - largest);
      const double total = evaluate(Reduction::sum, weights);
      for (std::size_t j = 0; j < patch; ++j) {
        for (std::size_t c = 0; c < width; ++c) {
          result[query * channels + head * width + c] += weights[j] / total * part(key(j), 2)[c];
        }
      }
    }
  }
  return result;
}

}  // namespace

std::optional<BadCell> find_bad_cell(std::span<const double> cells) {
  for (std::int64_t i = 0; i < std::ssize(cells); ++i) {
    if (!voxel_keys::is_cell(static_cast<float>(cells[i])))
      return {{CellFault::out_of_range, i / 3}};
  }
  std::set<Cell> seen;
  for (const Cell& cell : cells_in(cells)) {
    if (!seen.insert(cell).second) return {{CellFault::repeated, std::ssize(seen)}};
  }
  return std::nullopt;
}

Values compute_on_voxels(const Program& program, const Operation& operation,
                         const std::vector<Values>& values) {
  const std::vector<ValueId>& operands = operation.operands;
  const Values& x = values[operands[0]];
  const Operation& source = program[operands[0]];
  const int side = program.row_sets[operation.rows].voxel;
  switch (operation.kind) {
    case OpKind::voxels: return make_grid(cells_in(x), side > 1);
    case OpKind::adjacent:
      return find_adjacent(cells_in(x), cells_in(values[operands[1]]), operation.channels,
                           program.row_sets[source.rows].voxel, side);
    case OpKind::curve: {
      const double largest = evaluate(Reduction::max, values[find_cells(program).value_or(0)]);
      const int depth = voxel_keys::depth_for(static_cast<int>(largest)) - std::ilogb(side);
      return order_along(operation.curve, cells_in(x), std::max(depth, 0));
    }
    case OpKind::window: return take_windows(x, source.channels, values[operands[1]]);
    case OpKind::window_max:
      return take_maxima(x, source.channels, values[operands[1]], program[operands[1]].channels);
    default: return attend(operation, x, values[operands[1]], cells_in(values[operands[2]]));
  }
}

}  // namespace pointmill::reference
