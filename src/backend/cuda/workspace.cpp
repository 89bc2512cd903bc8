#include "backend/cuda/workspace.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "program/analysis.h"

namespace pointmill::cuda {

std::int64_t max_tiles(std::int64_t points, std::int64_t clouds) {
  return std::min(points, (points + clouds * (tile_rows - 1)) / tile_rows);
}

Workspace::Workspace(const Gpu& gpu, const Generated& code)
    : program_(code.staged.program), offsets_(program_.operations.size() * 2), memory_(gpu) {
  for (const Kernel& kernel : code.kernels) {
    for (const Binding binding : kernel.buffers) {
      const Operation& operation = program_[binding.value];
      if (operation.kind == OpKind::input) continue;
      const bool is_max = is_max_pool(operation);
      const bool is_handed = std::ranges::count(code.kernels, binding.value, &Kernel::handed) > 0;
      std::vector<Binding>& list = is_max ? max_pools_ : (is_handed ? handed_ : others_);
      if (std::ranges::find(list, binding) == list.end()) list.push_back(binding);
    }
  }
}

void Workspace::arrange(std::int64_t points, std::int64_t clouds) {
  std::size_t size = 0;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(size, size + round_up<std::size_t>(bytes, 256));
  };
  const auto place = [&](Binding binding) {
    const Operation& operation = program_[binding.value];
    const std::int64_t rows = binding.partial_sums
                                  ? max_tiles(points, clouds) * tile_rows / warp_rows
                              : operation.rows == cloud_rows ? clouds
                                                             : points;
    offset(binding) = take(rows * operation.channels * sizeof(float));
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
  return reinterpret_cast<float*>(memory_.data() +
                                  offsets_[binding.value * 2 + binding.partial_sums]);
}

}  // namespace pointmill::cuda
