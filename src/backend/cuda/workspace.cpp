#include "backend/cuda/workspace.h"

#include <algorithm>
#include <utility>

#include "backend/cuda/generate/search_kernels.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "program/analysis.h"

namespace pointmill::cuda {

std::int64_t max_tiles(const Program& program, RowSetId rows, std::int64_t points,
                       std::int64_t clouds) {
  if (rows == cloud_rows) return divide_up<std::int64_t>(clouds, tile_rows);
  if (rows == point_rows) return std::min(points, (points + clouds * (tile_rows - 1)) / tile_rows);
  const std::int64_t parents = program.count_rows(program.parent(rows), points, clouds);
  return divide_up<std::int64_t>(parents * round_up(program.row_sets[rows].size, warp_rows),
                                 tile_rows);
}

Workspace::Workspace(const Gpu& gpu, const Generated& code)
    : program_(code.staged.program), offsets_(program_.operations.size() * 3), memory_(gpu) {
  for (const Kernel& kernel : code.kernels) {
    for (const Binding binding : kernel.buffers) {
      const Operation& operation = program_[binding.value];
      if (operation.kind == OpKind::input && binding.form == Binding::itself) continue;
      const bool is_max = is_max_pool(operation);
      const bool is_handed = std::ranges::count(code.kernels, binding.value, &Kernel::handed) > 0;
      std::vector<Binding>& list = is_max ? max_pools_ : (is_handed ? handed_ : others_);
      if (std::ranges::find(list, binding) == list.end()) list.push_back(binding);
    }
  }
}

void Workspace::arrange(std::int64_t points, std::int64_t clouds) {
  constexpr std::int64_t most_rows = 2'000'000'000;  // Kernels count them in an int.
  for (RowSetId rows = point_rows + 1; rows < std::ssize(program_.row_sets); ++rows) {
    if (program_.count_rows(rows, points, clouds) <= most_rows) continue;
    fail("the batch has over {} rows of {}; use a smaller one", most_rows,
         program_.row_sets[rows].name);
  }
  std::size_t size = 0;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(size, size + round_up<std::size_t>(bytes, 256));
  };
  const auto place = [&](Binding binding) {
    const Operation& operation = program_[binding.value];
    const std::int64_t rows =
        binding.form == Binding::partial_sums
            ? max_tiles(program_, program_[operation.operands[0]].rows, points, clouds) *
                  tile_rows / warp_rows
            : program_.count_rows(operation.rows, points, clouds);
    offset(binding) =
        take(binding.form == Binding::tree ? tree_bytes(operation.channels, rows, clouds)
                                           : rows * operation.channels * sizeof(float));
  };
  take(2 * clouds * sizeof(unsigned));
  std::ranges::for_each(max_pools_, place);
  cleared_bytes_ = size;
  std::ranges::for_each(handed_, place);
  if (clouds == 1) cleared_bytes_ = size;
  starts_ = take((clouds + 1) * sizeof(CloudStart));
  std::ranges::for_each(others_, place);
  memory_.reserve(size);
}

float* Workspace::operator[](Binding binding) const {
  return reinterpret_cast<float*>(memory_.data() + offsets_[binding.value * 3 + binding.form]);
}

}  // namespace pointmill::cuda
