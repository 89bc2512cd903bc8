#include "backend/host_runner.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/laps.h"
#include "batch/offset.h"
#include "program/analysis.h"

namespace pointmill {
namespace {

template <typename Float>
std::span<Float> values_of_cloud(Float* values, const Program& program, ValueId port,
                                 const Call& call, std::int64_t cloud) {
  const auto start = [&](std::int64_t own) {
    const std::int64_t points = own == 0 ? 0 : call.offset[own - 1];
    return values + program.count_rows(program[port].rows, points, own) * program[port].channels;
  };
  return {start(cloud), start(cloud + 1)};
}

// The inner loop has a fixed length and no early exit, so that the compiler vectorises it.
bool all_finite(std::span<const float> values) {
  constexpr std::uint32_t exponent = 0x7f800000;
  constexpr std::size_t block = 64;
  // An exponent of all ones carries into the sign.
  std::uint32_t carries = 0;
  const auto add = [&](float value) {
    carries |= (std::bit_cast<std::uint32_t>(value) & exponent) + 0x00800000;
  };
  for (; values.size() >= block; values = values.subspan(block)) {
    for (std::size_t i = 0; i < block; ++i) add(values[i]);
  }
  std::ranges::for_each(values, add);
  return carries >> 31 == 0;
}

}  // namespace

Faults HostRunner::run(const Call& call) {
  check_offset({call.offset, static_cast<std::size_t>(call.clouds)}, call.points);
  Faults faults;
  if (call.clouds == 0) return faults;
  first_overflows_.clear();
  bad_cells_.clear();
  if (find_cells(program_)) check_voxel_clouds(call.clouds);
  compute(call);
  for (const auto& [where, point] : bad_cells_) {
    if (has_finite_inputs(call, where.second)) fail_cell(where.first, point);
  }
  for (std::int64_t cloud = 0; cloud < call.clouds; ++cloud) {
    if (has_finite_inputs(call, cloud)) continue;
    first_overflows_.erase(cloud);
    if (faults.non_finite_clouds++ == 0) faults.first_non_finite_cloud = cloud;
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == nullptr) continue;
      std::ranges::fill(
          values_of_cloud(call.outputs[i], program_, program_.outputs[i].value, call, cloud),
          std::numeric_limits<float>::quiet_NaN());
    }
  }
  report_overflows(faults);
  return faults;
}

bool HostRunner::has_finite_inputs(const Call& call, std::int64_t cloud) const {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (!all_finite(values_of_cloud(call.inputs[i], program_, program_.inputs[i], call, cloud)))
      return false;
  }
  return true;
}

void HostRunner::note_overflow(ValueId layer, std::int64_t cloud) {
  const std::scoped_lock lock(overflow_mutex_);
  ValueId& first = first_overflows_.try_emplace(cloud, layer).first->second;
  first = std::min(first, layer);
}

void HostRunner::note_cell(CellFault fault, std::int64_t cloud, std::int64_t point) {
  std::int64_t& first = bad_cells_.try_emplace({fault, cloud}, point).first->second;
  first = std::min(first, point);
}

void HostRunner::report_overflows(Faults& faults) const {
  ValueId first = program_.size();
  for (const auto& [cloud, layer] : first_overflows_) {
    faults.overflowed_clouds.push_back(cloud);
    if (layer >= first) continue;
    first = layer;
    faults.overflow = {program_[layer].name, program_[layer].precision, cloud};
  }
}

void HostRunner::enqueue(const Call& call, void* /*stream*/) {
  const Faults faults = run(call);
  if (!pending_.overflow) pending_.overflow = faults.overflow;
  if (faults.non_finite_clouds == 0) return;
  if (pending_.non_finite_clouds == 0 ||
      faults.first_non_finite_cloud < pending_.first_non_finite_cloud) {
    pending_.first_non_finite_cloud = faults.first_non_finite_cloud;
  }
  pending_.non_finite_clouds += faults.non_finite_clouds;
}

Faults HostRunner::check(void* /*stream*/) { return std::exchange(pending_, {}); }

std::vector<double> HostRunner::time(const Call& call, int samples, int burst) {
  return time_calls([&] { run(call); }, samples, burst);
}

}  // namespace pointmill
