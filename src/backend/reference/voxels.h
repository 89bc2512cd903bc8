#pragma once

// Voxels in one cloud. A grid is [rows, 3], and indices count from the cloud's start.

#include <optional>
#include <span>
#include <vector>

#include "backend/cell_faults.h"
#include "program/program.h"

namespace pointmill::reference {

struct BadCell {
  CellFault fault;
  std::int64_t row;
};
std::optional<BadCell> find_bad_cell(std::span<const double> cells);

/// Any operation from `voxels` to `attention`, from the values so far. The cells are good.
std::vector<double> compute_on_voxels(const Program& program, const Operation& operation,
                                      const std::vector<std::vector<double>>& values);

}  // namespace pointmill::reference
