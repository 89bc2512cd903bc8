#include "backend/cuda/generate/stage_kernels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

// Up to this width an input is loaded at once, so that its latency overlaps the cache's refill.
constexpr int early_load_channels = 32;
// With this many registers in values, a thread fits in 128 and two blocks share a multiprocessor.
constexpr int light_registers = 84;

std::string tiles_type(const Program& program, const Stage& stage, RowSetId rows) {
  if (program.is_voxels(rows))
    return quad_columns(program, stage) > 0 ? "SpreadTiles" : "VoxelTiles";
  if (rows <= point_rows) return rows == point_rows ? "PointTiles" : "CloudTiles";
  return fmt::format("PieceTiles<{}, {}>", program.row_sets[rows].size,
                     level_size(program, program.parent(rows)));
}

// Returns where it starts, or -1 if it is empty.
int place_vector(std::string& bytes, std::span<const float> numbers) {
  if (numbers.empty()) return -1;
  const int start = align(bytes);
  pack_vector(bytes, numbers);
  return start;
}

void write_start(ValueWriter& writer, const Position& position) {
  for (const ValueId value : writer.stage.loads) {
    const Operation& operation = writer.program[value];
    if (operation.rows != point_rows || writer.stage.rows != point_rows || is_search(operation) ||
        operation.channels > early_load_channels)
      continue;
    writer.tile(value, writer.whole(value));
    writer.code.line("prefetch_next<{}>({}, at, batch);", operation.channels,
                     writer.buffer({value}));
  }
  writer.refresh_cache(true);
  if (std::ranges::any_of(writer.stage.stores,
                          [&](ValueId value) { return is_output(writer.program, value); })) {
    if (!position.flags_settled) writer.wait();
    writer.code.line("const Spoiled spoiled(at, batch);");
  }
  for (const ValueId input : position.checked) {
    writer.for_slices(input, [&](const Slice& slice) {
      writer.code.line("check_input({}, at, batch);", writer.tile(input, slice));
    });
  }
  writer.code.line("own.weights.wait_for_resident();");
}

void write_store(ValueWriter& writer, ValueId value, const Slice& slice) {
  const Operation& operation = writer.program[value];
  if (operation.kind == OpKind::reduce) {
    const std::string tile = writer.tile(operation.operands[0], slice);
    writer.code.line(
        "pool_{}<{}>({}, {} + {}, at);", name_of(operation.reduction), operation.channels, tile,
        writer.buffer({value, operation.reduction == Reduction::sum ? Binding::partial_sums
                                                                    : Binding::itself}),
        slice.start());
    return;
  }
  for (const ValueId linear : writer.packing.owners_of(value)) {
    const std::string operand = writer.operand(linear, slice);
    const bool attends = writer.program[linear].kind == OpKind::attention;
    // A key of minus infinity would go unseen.
    if (attends)
      writer.code.line("own.guard.note(has_overflowed({}), {});", operand, writer.layer_of(linear));
    writer.code.line("store_packed<{}, {}>({}, {}, {}, at);", operation.channels, attends ? 2 : 4,
                     operand, writer.buffer({linear, Binding::packed}), slice.start());
  }
  if (writer.packing.is_only_packed(value)) return;
  std::string tile = writer.tile(value, slice);
  if (is_output(writer.program, value)) tile = fmt::format("spoiled.apply({})", tile);
  writer.code.line("store<{}, {}>({}, {} + {}, at);", operation.channels, writer.is_paired(value),
                   tile, writer.buffer({value}), slice.start());
}

// The max is then taken within each thread, and no rows go to padding.
void write_pools_in_turns(ValueWriter& writer) {
  std::map<ValueId, std::string> maxima;
  for (const ValueId pool : writer.stage.stores) {
    const int channels = writer.program[pool].channels;
    maxima[pool] = writer.code.define(padded(channels) / 2,
                                      "fill<{}>(Max::neutral(), Max::neutral())", channels);
  }
  writer.for_turns([&] {
    for (const auto& [pool, name] : maxima) {
      writer.code.line("{0} = binary<function::maximum>({0}, {1});", name,
                       writer.tile(writer.program[pool].operands[0], writer.whole(pool)));
    }
  });
  for (const auto& [pool, name] : maxima)
    writer.code.line("pool_turns({}, {}, at);", name, writer.buffer({pool}));
}

// Returns how many blocks share the channels.
int write_stores(ValueWriter& writer) {
  const std::vector<ValueId>& stores = writer.stage.stores;
  const auto write_all = [&](const Slice& slice) {
    for (const ValueId value : stores) write_store(writer, value, slice);
  };
  if (quad_columns(writer.program, writer.stage) > 0) {
    writer.for_quad_columns(write_all);
    return 1;
  }
  if (const int columns = block_columns(writer.program, writer.stage); columns > 0) {
    const int channels = writer.program[stores[0]].channels;
    writer.for_own_columns(channels, write_all);
    return channels / columns;
  }
  for (const ValueId value : stores) {
    if (value == writer.memory.pooled_product) continue;
    const Operation& operation = writer.program[value];
    writer.for_slices(operation.kind == OpKind::reduce ? operation.operands[0] : value,
                      [&](const Slice& slice) { write_store(writer, value, slice); });
  }
  return 1;
}

// Stages the operand, and returns the members of Stage that finish the product.
std::string write_pooled_product(ValueWriter& writer, ValueId pool, Kernel& kernel) {
  const ValueId product = writer.program[pool].operands[0];
  const Operation& linear = writer.program[product];
  const ValueId source = linear.operands[0];
  const int depth = writer.program[source].channels;
  writer.code.line("Pooled::stage({}, own.slot, at, own.guard);",
                   writer.operand(product, writer.whole(source)));
  std::string& bytes = writer.constants.in_place();
  const int weights_start = align(bytes);
  pack_operands(bytes, linear, round_up(linear.channels, tile_rows),
                padded_depth(depth, operand_bytes(linear.precision)));
  const int bias_start = place_vector(bytes, linear.bias.span());
  const int scales_start = place_vector(bytes, linear.scales.span());
  kernel.pooled_chunks = divide_up(linear.channels, tile_rows);
  if (writer.stage.stores.size() == 1) kernel.channel_blocks = kernel.pooled_chunks;
  return fmt::format(
      "  using Pooled = PooledProduct<{}, {}, {}, {}, staging_start, {}, {}, {}, {}>;\n",
      format_type(linear), depth, linear.channels, layer_number(writer.program, product),
      weights_start, bias_start, scales_start, writer.buffer_index({pool}));
}

}  // namespace

std::string kernel_source(const char* header, const std::string& definitions, int threads,
                          int blocks, std::size_t buffers, const std::string& function) {
  return fmt::format(
      "#include \"{}\"\nusing namespace pointmill::cuda;\n\n{}"
      "extern \"C\" __global__ void __launch_bounds__({}, {})\n"
      "kernel(Launch launch, Batch batch, Buffers<{}> buffers) {{\n"
      "  {}(launch, batch, buffers);\n}}\n",
      header, definitions, threads, blocks, buffers, function);
}

int level_size(const Program& program, RowSetId rows) {
  return static_cast<int>(program.count_rows(rows, 0, 1));
}

Kernel tile_kernel(const Program& program, const Stage& stage, const Position& position,
                   const Architecture& architecture, Tiling tiling) {
  Kernel kernel{stage.rows == cloud_rows ? KernelKind::cloud_tiles : KernelKind::point_tiles};
  kernel.rows = stage.rows;
  const MemoryPlan memory = plan_memory(program, stage, architecture, tiling.held);
  ValueWriter writer(program, stage, memory, tiling, position.settled, position.packing);
  write_start(writer, position);
  if (tiling.in_turns) {
    write_pools_in_turns(writer);
    kernel.rows = point_rows;
    kernel.turns = program.row_sets[stage.rows].size;
  } else {
    kernel.column_blocks = write_stores(writer);
  }
  if (quad_columns(program, stage) > 0) kernel.block_rows = spread_rows;
  kernel.first_layer = writer.first_layer;
  if (program.is_voxels(stage.rows)) kernel.level = stage.rows;
  const std::string pooled = memory.pooled_product
                                 ? write_pooled_product(writer, *memory.pooled_product, kernel)
                                 : "  using Pooled = NoPooledProduct;\n";

  Constants::Image image = writer.constants.finish();
  const int staging_start = control_bytes + image.resident_bytes;
  const int ring_start = staging_start + memory.staging_bytes;
  kernel.shared_bytes = ring_start + memory.ring_slots * memory.slot_bytes;
  kernel.group_shared_bytes = memory.cache_bytes;
  kernel.live_registers = writer.code.live_registers();
  kernel.constants = std::move(image.bytes);
  kernel.buffers = writer.buffers;

  const int block_bytes = kernel.shared_bytes + max_groups * memory.cache_bytes;
  kernel.streams = memory.ring_slots > 0;
  kernel.threads = kernel.streams && architecture.hopper ? group_threads : 0;
  const bool light = !kernel.streams && kernel.live_registers <= light_registers &&
                     2 * block_bytes + 1024 <= architecture.shared_bytes;
  const std::string definition = fmt::format(
      "__constant__ const unsigned chunk_starts[] = {{{}}};\n\n"
      "struct Stage {{\n"
      "  using Tiles = {};\n"
      "  static constexpr bool streams_32_bits = {}, on_voxels = {};\n"
      "  static constexpr int resident_source = {}, resident_bytes = {};\n"
      "  static constexpr int staging_start = {}, pass_tiles = {};\n"
      "  static constexpr int ring_start = {}, ring_slots = {}, slot_bytes = {}, ring_chunks = "
      "{};\n"
      "  static constexpr int cache_start = {}, cache_bytes = {};\n"
      "{}"
      "  static POINTMILL_DEVICE unsigned chunk_start(int i) {{ return chunk_starts[{}i]; }}\n"
      "  static POINTMILL_DEVICE void tile(const Launch& launch, const Batch& batch,\n"
      "      const Buffers<{}>& buffers, Group<Stage>& own, const Rows& at) {{\n"
      "{}  }}\n}};\n\n",
      fmt::join(image.chunk_starts, ", "), tiles_type(program, stage, kernel.rows),
      memory.streams_32_bits, program.is_voxels(stage.rows), image.resident_source,
      image.resident_bytes, staging_start, memory.pass_tiles, ring_start, memory.ring_slots,
      memory.slot_bytes, (image.chunk_starts.size() - 1) / kernel.column_blocks,
      kernel.shared_bytes, memory.cache_bytes, pooled,
      kernel.column_blocks > 1 ? "blockIdx.y * ring_chunks + " : "", kernel.buffers.size(),
      writer.code.text());
  kernel.source =
      kernel_source("stage.cuh", definition, max_groups * group_threads + kernel.threads,
                    light ? 2 : 1, kernel.buffers.size(), "run_stage<Stage>");
  return kernel;
}

Kernel cloud_linear_kernel(const Program& program, const Stage& stage, const Position& position) {
  const ValueId value = stage.stores[0];
  Operation linear = program[value];
  // There is too little work here for TF32 to save anything.
  if (linear.precision == Precision::tf32) linear.precision = Precision::fp32;
  const int inputs = program[linear.operands[0]].channels;
  // Sixteen warps take a depth of 1024 at once, and their inputs fit in static shared memory.
  const int warps = std::min(divide_up(inputs, cloud_warp_depth), 16);

  // A tile one channel wide, at a channel of each thread's own, is a plain number.
  const MemoryPlan no_shared_memory;
  ValueWriter writer(program, stage, no_shared_memory, {1, 1});
  constexpr Slice own_channel{0, 1, 0};
  int handed = -1;
  if (position.handed) {
    handed = writer.buffer_index({*position.handed});
    writer.provide(*position.handed, own_channel, "fill<1>(handed_value, handed_value)");
  }
  writer.code.line("return {}.v[0];", writer.tile(linear.operands[0], own_channel));
  const int result = writer.buffer_index({value});

  std::string& bytes = writer.constants.in_place();
  const int weights_start = align(bytes);
  pack_operands(bytes, linear, padded(linear.channels), cloud_warp_depth);
  std::vector<float> bias = linear.bias.copy();
  bias.resize(linear.channels);
  const int bias_start = place_vector(bytes, bias);
  const int scales_start = place_vector(bytes, linear.scales.span());
  const bool in_8_bits = is_8_bit(linear.precision);
  const int limit_start = in_8_bits ? place_vector(bytes, {&linear.input_limit, 1}) : -1;

  Kernel kernel{KernelKind::cloud_linear, "", writer.constants.finish().bytes, writer.buffers};
  kernel.threads = warps * warp_threads;
  kernel.handed = position.handed;
  // With half of the registers, a block fits beside one of the kernel ahead.
  const int blocks = operand_bytes(linear.precision) < 4 ? 2 : 1;
  kernel.channel_blocks = divide_up(linear.channels, cloud_block_channels);
  const std::string definition = fmt::format(
      "struct Stage {{\n"
      "  using Format = {};\n"
      "  static constexpr int inputs = {}, outputs = {}, warps = {}, layer = {};\n"
      "  static constexpr int weights_start = {}, bias_start = {}, result = {};\n"
      "  static constexpr int scales_start = {}, limit_start = {};\n"
      "  static constexpr bool never_negative = {}, is_output = {}, hands_over = {};\n"
      "  static constexpr int handed = {};\n"
      "  static POINTMILL_DEVICE float element(const Launch& launch, const Batch& batch,\n"
      "      const Buffers<{}>& buffers, const Rows& at, unsigned c0, float handed_value) {{\n"
      "{}  }}\n}};\n\n",
      format_type(linear), inputs, linear.channels, warps, layer_number(program, value),
      weights_start, bias_start, result, scales_start, limit_start,
      in_8_bits && linear.never_negative, is_output(writer.program, value), position.hands_over,
      handed, kernel.buffers.size(), writer.code.text());
  kernel.source = kernel_source("cloud_linear.cuh", definition, kernel.threads, blocks,
                                kernel.buffers.size(), "run_cloud_linear<Stage>");
  return kernel;
}

Kernel finish_sums_kernel(const Program& program, ValueId pool) {
  Kernel kernel{KernelKind::finish_sums, "", "", {{pool, Binding::partial_sums}, {pool}}};
  kernel.threads = sum_lanes * warp_threads;
  kernel.channel_blocks = divide_up(program[pool].channels, warp_threads);
  const int size = program.row_sets[program[program[pool].operands[0]].rows].size;
  kernel.rows = program[pool].rows;
  if (size == 0) kernel.level = program[program[pool].operands[0]].rows;
  kernel.block_rows = size == 0 ? 0 : sum_lanes;
  const std::string body =
      size == 0 ? fmt::format("finish_sums<{}>", program[pool].channels)
                : fmt::format("finish_piece_sums<{}, {}, {}>", program[pool].channels,
                              divide_up(size, warp_rows), level_size(program, kernel.rows));
  kernel.source = kernel_source("finish_sums.cuh", "", kernel.threads, 1, 2, body);
  return kernel;
}

Kernel plan_batch_kernel() {
  Kernel kernel{KernelKind::plan_batch};
  kernel.threads = plan_threads;
  kernel.source = kernel_source("plan_batch.cuh", "", plan_threads, 1, 3, "plan_batch");
  return kernel;
}

}  // namespace pointmill::cuda
