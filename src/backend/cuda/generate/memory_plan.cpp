#include "backend/cuda/generate/memory_plan.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/cuda/generate/packing.h"
#include "backend/cuda/generate/voxel_stages.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

constexpr int kilobyte = 1024;
// A slot holds at least 16 inputs by 256 outputs in FP32. Twice that halves the hand-overs.
constexpr int min_slot_bytes = 16 * kilobyte;
constexpr int min_ring_bytes = 2 * min_slot_bytes;
// Three chunks on their way cover the latency of the L2 cache, and let the groups drift apart.
constexpr int wanted_slots = 4;
constexpr int max_vector_bytes = 8 * kilobyte;
constexpr int max_cached_channels = 1024;

std::int64_t block_bytes(const Program& program, ValueId product) {
  const Operation& operation = program[product];
  return std::int64_t{row_bytes(program[operation.operands[0]].channels, operation.precision)} *
         padded(operation.channels);
}

void plan_cache(MemoryPlan& plan, const Program& program, const Stage& stage,
                const Architecture& architecture, int held) {
  const int budget = architecture.shared_bytes / 8;
  int scratch_bytes = 0;
  for (const ValueId step : stage.steps) {
    const Operation& operation = program[step];
    const bool is_matrix = operation.kind == OpKind::transform;
    if (!is_matrix && operation.kind != OpKind::broadcast) continue;
    const int matrix_bytes = matrix_block_numbers * operand_bytes(operation.precision);
    const std::int64_t bytes =
        is_matrix ? block_bytes(program, step) : round_up(operation.channels * 4, 128);
    const bool small = is_matrix ? bytes <= matrix_bytes && operation.channels <= held &&
                                       program[operation.operands[0]].channels <= held
                                 : operation.channels <= max_cached_channels;
    if (small && plan.cache_bytes + bytes <= budget) {
      plan.cached[step] = plan.cache_bytes;
      plan.cache_bytes += static_cast<int>(bytes);
    } else if (is_matrix) {
      scratch_bytes = std::max(scratch_bytes, matrix_bytes);
    }
  }
  plan.scratch_start = plan.cache_bytes;
  plan.cache_bytes += scratch_bytes;
}

std::int64_t vector_bytes(const Program& program, const Stage& stage) {
  std::int64_t bytes = 0;
  for (const ValueId step : stage.steps) {
    const Operation& operation = program[step];
    const std::size_t vectors = operation.kind == OpKind::select   ? operation.operands.size()
                                : operation.kind == OpKind::affine ? 2
                                : operation.bias.empty()           ? 0
                                                                   : 1;
    bytes += static_cast<std::int64_t>(vectors) * round_up(operation.channels * 4, 128);
    // The scales, and the limit.
    if (is_8_bit(operation.precision)) bytes += round_up(operation.channels * 4, 128) + 128;
  }
  return bytes;
}

void plan_pooled_product(MemoryPlan& plan, const Program& program, const Stage& stage, int held,
                         int free_bytes) {
  std::int64_t largest = 0;
  for (const ValueId step : stage.steps) {
    if (!is_max_pool(program[step])) continue;
    const ValueId product = program[step].operands[0];
    const Operation& linear = program[product];
    if (linear.kind != OpKind::linear || operand_bytes(linear.precision) == 4 ||
        !is_private(program, stage, product))
      continue;
    const int depth = program[linear.operands[0]].channels;
    const int tile_bytes = tile_rows * row_bytes(depth, linear.precision);
    // So many tiles for each fetch of the weights keep it within the L2 cache's bandwidth.
    const int wanted_pass_tiles = max_pass_tiles / operand_bytes(linear.precision);
    const int tiles =
        std::min(wanted_pass_tiles, free_bytes / tile_bytes / max_groups * max_groups);
    const std::int64_t size = block_bytes(program, product);
    if (depth > held || linear.channels < tile_rows || tiles <= 0 || size <= largest) continue;
    largest = size;
    plan.pooled_product = step;
    plan.pass_tiles = tiles;
    plan.staging_bytes = tiles * tile_bytes;
  }
}

void plan_weights(MemoryPlan& plan, const Program& program, const Stage& stage, int free_bytes) {
  std::vector<std::pair<std::int64_t, ValueId>> linears;
  std::int64_t total = 0;
  for (const ValueId step : stage.steps) {
    const bool pooled = plan.pooled_product && program[*plan.pooled_product].operands[0] == step;
    if (program[step].kind != OpKind::linear || pooled) continue;
    linears.emplace_back(block_bytes(program, step), step);
    total += linears.back().first;
  }
  // A block that makes only some columns needs only their weights.
  const int columns = block_columns(program, stage);
  if (total <= (columns > 0 ? 0 : free_bytes)) return;
  const bool roomy = free_bytes >= wanted_slots * 2 * min_slot_bytes;
  plan.slot_bytes = roomy ? 2 * min_slot_bytes : min_slot_bytes;
  plan.ring_slots = std::min(wanted_slots, free_bytes / plan.slot_bytes);
  std::int64_t left = columns > 0 ? 0 : free_bytes - plan.ring_slots * plan.slot_bytes;
  std::ranges::sort(linears);
  for (const auto& [bytes, linear] : linears) {
    left -= bytes;
    if (left >= 0) continue;
    plan.streamed.insert(linear);
    plan.streams_32_bits |= operand_bytes(program[linear].precision) == 4;
  }
}

}  // namespace

bool is_private(const Program& program, const Stage& stage, ValueId value) {
  std::int64_t uses = 0;
  for (const ValueId step : stage.steps) uses += std::ranges::count(program[step].operands, value);
  return uses == 1 && std::ranges::binary_search(stage.steps, value) &&
         !std::ranges::binary_search(stage.stores, value);
}

MemoryPlan plan_memory(const Program& program, const Stage& stage, const Architecture& architecture,
                       int held) {
  MemoryPlan plan;
  // Only a tile of points has a single parent.
  const bool on_points = stage.rows == point_rows;
  if (on_points) plan_cache(plan, program, stage, architecture, held);
  int free_bytes = architecture.shared_bytes - control_bytes - max_groups * plan.cache_bytes;
  const std::int64_t vectors = vector_bytes(program, stage);
  plan.vectors_resident = vectors <= std::min(max_vector_bytes, free_bytes - min_ring_bytes);
  if (plan.vectors_resident) free_bytes -= static_cast<int>(vectors);
  if (on_points) plan_pooled_product(plan, program, stage, held, free_bytes - min_ring_bytes);
  plan_weights(plan, program, stage, free_bytes - plan.staging_bytes);
  return plan;
}

}  // namespace pointmill::cuda
