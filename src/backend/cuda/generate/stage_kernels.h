#pragma once

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/value_writer.h"

namespace pointmill::cuda {

/// What a kernel's place among the others asks of it, and allows.
struct Position {
  /// It first flags the clouds for which one of these inputs is not finite.
  std::vector<ValueId> checked;
  /// What it can read without waiting for the kernel ahead. See wait_and_start_next.
  std::set<ValueId> settled;
  bool flags_settled = false;  ///< Those of the clouds whose input is not finite.
  /// For per-cloud linears: the value that the one ahead hands over, and whether this one does.
  std::optional<ValueId> handed;
  bool hands_over = false;
  Packing packing;
};

/// A kernel's text, which includes `header` and then has `definitions`.
std::string kernel_source(const char* header, const std::string& definitions, int threads,
                          int blocks, std::size_t buffers, const std::string& function);
/// The rows in each cloud, or 0 for the points, as device code takes a level.
int level_size(const Program& program, RowSetId rows);

/// A stage as a kernel on tiles of rows.
Kernel tile_kernel(const Program& program, const Stage& stage, const Position& position,
                   const Architecture& architecture, Tiling tiling);

/// A stage that is one linear on clouds, with the elementwise work before it.
Kernel cloud_linear_kernel(const Program& program, const Stage& stage, const Position& position);

Kernel finish_sums_kernel(const Program& program, ValueId pool);
Kernel plan_batch_kernel();

}  // namespace pointmill::cuda
