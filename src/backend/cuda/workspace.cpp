#include "backend/cuda/workspace.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "backend/cell_faults.h"
#include "backend/cuda/generate/formats.h"
#include "backend/cuda/generate/search_kernels.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "program/analysis.h"

namespace pointmill::cuda {

std::int64_t max_tiles(const Program& program, RowSetId rows, std::int64_t points,
                       std::int64_t clouds) {
  if (rows == cloud_rows) return divide_up<std::int64_t>(clouds, tile_rows);
  if (program.is_ragged(rows))
    return std::min(points, (points + clouds * (tile_rows - 1)) / tile_rows);
  const std::int64_t parents = program.count_rows(program.parent(rows), points, clouds);
  return divide_up<std::int64_t>(parents * round_up(program.row_sets[rows].size, warp_rows),
                                 tile_rows);
}

Workspace::Workspace(const Gpu& gpu, const Generated& code)
    : program_(code.staged.program),
      offsets_(program_.operations.size() * Binding::forms),
      memory_(gpu),
      output_memory_(gpu),
      grids_(program_.row_sets.size()),
      voxel_memory_(gpu) {
  for (int step = 0; step < std::ssize(code.kernels); ++step) {
    for (const Binding binding : code.kernels[step].buffers) {
      const Operation& operation = program_[binding.value];
      if (operation.kind == OpKind::voxels) grids_[operation.rows] = binding.value;
      if (lives_on_voxels(binding)) {
        const auto place = std::ranges::find(on_voxels_, binding) - on_voxels_.begin();
        if (place == std::ssize(on_voxels_)) {
          on_voxels_.push_back(binding);
          lifetimes_.push_back({step});
        }
        lifetimes_[place].last = step;
        continue;
      }
      if (operation.kind == OpKind::input && binding.form == Binding::itself) continue;
      std::vector<Binding>& list = list_for(binding, code);
      if (std::ranges::find(list, binding) == list.end()) list.push_back(binding);
    }
  }
  scratch_.resize(lifetimes_.size());
}

std::vector<Binding>& Workspace::list_for(Binding binding, const Generated& code) {
  if (is_max_pool(program_[binding.value])) return max_pools_;
  if (std::ranges::count(code.kernels, binding.value, &Kernel::handed) > 0) return handed_;
  const bool is_output = binding.form == Binding::itself &&
                         std::ranges::count(program_.outputs, binding.value, &Output::value) > 0;
  return is_output ? outputs_ : others_;
}

bool Workspace::lives_on_voxels(Binding binding) const {
  const Operation& operation = program_[binding.value];
  return program_.is_voxels(operation.rows) && operation.kind != OpKind::voxels;
}

void Workspace::arrange_voxels(std::span<const std::int64_t> rows) {
  // The GPU waits meanwhile, and places that served more rows still do.
  if (std::ranges::equal(rows, placed_rows_, std::less_equal())) return;
  placed_rows_.clear();
  for (std::size_t i = 0; i < on_voxels_.size(); ++i) {
    const auto [value, form] = on_voxels_[i];
    const Operation& operation = program_[value];
    const Operation& own =
        form == Binding::packed ? program_[input_of(program_, operation)] : operation;
    std::int64_t each = own.channels * std::int64_t{sizeof(float)};
    if (form == Binding::packed) each = row_bytes(own.channels, operation.precision);
    if (form == Binding::scratch) each = 20;  // Two keys and a row.
    // Whole blocks of taps, and a multiple of 256 bytes.
    lifetimes_[i].size = round_up<std::int64_t>(rows[own.rows], 2 * tap_rows) * each;
    if (form == Binding::scratch)
      lifetimes_[i].size += std::int64_t{4} * most_grid_blocks * radix_digits;
  }
  voxel_memory_.reserve(place_by_lifetime(lifetimes_, scratch_));
  for (std::size_t i = 0; i < on_voxels_.size(); ++i) offset(on_voxels_[i]) = lifetimes_[i].start;
  placed_rows_.assign(rows.begin(), rows.end());
}

CloudStart* Workspace::starts(RowSetId rows) const {
  if (rows == point_rows) return reinterpret_cast<CloudStart*>(memory_.data() + starts_);
  return reinterpret_cast<CloudStart*>((*this)[{grids_[rows]}]);
}

void Workspace::arrange(std::int64_t points, std::int64_t clouds, bool with_outputs) {
  if (!on_voxels_.empty()) check_voxel_clouds(clouds);
  constexpr std::int64_t most_rows = 2'000'000'000;  // Kernels count them in an int.
  for (RowSetId rows = point_rows + 1; rows < std::ssize(program_.row_sets); ++rows) {
    if (program_.count_rows(rows, points, clouds) <= most_rows) continue;
    fail("the batch has over {} rows of {}; use a smaller one", most_rows,
         program_.row_sets[rows].name);
  }
  std::size_t size = 0;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(size, size + round_up(bytes, device_alignment));
  };
  const auto place = [&](Binding binding) {
    const Operation& operation = program_[binding.value];
    if (operation.kind == OpKind::voxels) {
      offset(binding) = take(GridLayout{points, clouds}.size);
      return;
    }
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
  memory_.reserve(std::exchange(size, 0));
  std::ranges::for_each(outputs_, place);
  if (with_outputs) output_memory_.reserve(size);
}

float* Workspace::operator[](Binding binding) const {
  const DeviceMemory* memory = lives_on_voxels(binding) ? &voxel_memory_ : &memory_;
  if (std::ranges::count(outputs_, binding) > 0) memory = &output_memory_;
  return reinterpret_cast<float*>(memory->data() + offsets_[index_of(binding)]);
}

}  // namespace pointmill::cuda
