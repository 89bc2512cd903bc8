#include "backend/cuda/generate/voxel_kernels.h"

#include <fmt/format.h>

#include <bit>
#include <numbers>

#include "backend/cuda/generate/stage_kernels.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

int side_of(const Program& program, ValueId value) {
  return program.row_sets[program[value].rows].voxel;
}

Kernel on_grids(KernelKind kind, std::vector<Binding> buffers, const std::string& function) {
  const int threads = kind == KernelKind::team ? grid_threads : taps_threads;
  Kernel kernel{kind,
                kernel_source("grid.cuh", "", threads, kind == KernelKind::team ? 2 : 5,
                              buffers.size(), function),
                "", std::move(buffers)};
  kernel.threads = threads;
  return kernel;
}

// As [heads, 3, 2 * reach + 1], in powers of two.
std::string pack_table(const Operation& attention) {
  std::string bytes;
  for (int head = 0; head < attention.heads; ++head) {
    for (std::size_t entry = head; entry < attention.weights.size(); entry += attention.heads) {
      const float number = attention.weights[entry] * std::numbers::log2e_v<float>;
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
  }
  return bytes;
}

}  // namespace

Kernel grid_kernel(const Program& program, ValueId grid) {
  const int level = std::countr_zero(static_cast<unsigned>(side_of(program, grid)));
  return on_grids(KernelKind::team, {{program[grid].operands[0]}, {grid}},
                  level == 0 ? "sort_points" : fmt::format("coarsen<{}>", level));
}

Kernel jobs_kernel(const Program& program, std::span<const ValueId> jobs) {
  const bool sorts = program[jobs[0]].kind == OpKind::curve;
  std::vector<Binding> buffers;
  std::vector<std::string> arguments;
  for (const ValueId job : jobs) {
    const Operation& operation = program[job];
    for (const ValueId operand : operation.operands) buffers.push_back({operand});
    buffers.push_back({job});
    if (sorts) buffers.push_back({job, Binding::scratch});
    arguments.push_back(sorts ? std::to_string(static_cast<int>(operation.curve))
                              : fmt::format("TapsJob<{}, {}, {}>", operation.channels,
                                            side_of(program, operation.operands[0]),
                                            side_of(program, job)));
  }
  Kernel kernel = on_grids(
      sorts ? KernelKind::team : KernelKind::taps, std::move(buffers),
      fmt::format("{}<{}>", sorts ? "order_along" : "list_taps", fmt::join(arguments, ", ")));
  kernel.jobs = static_cast<int>(jobs.size());
  kernel.rows =
      program[std::ranges::min(jobs, {}, [&](ValueId job) { return side_of(program, job); })].rows;
  return kernel;
}

Kernel attention_kernel(const Program& program, const Stage& stage, const Packing& packing) {
  const ValueId value = stage.stores[0];
  const Operation& attention = program[value];
  const int width = attention.channels / attention.heads;
  const std::optional<ValueId> owner = packing.owner(program, stage, value);
  const std::vector<ValueId> readers = packing.owners_of(value);
  const int block_queries = owner && width > 32 ? tile_rows : 2 * tile_rows;
  const std::string shape = fmt::format(
      "struct Shape {{\n{}"
      "  static constexpr int heads = {}, width = {}, patch = {}, reach = {};\n"
      "  static constexpr int block_queries = {};\n"
      "  static constexpr bool stores_plain = {}, stores_packed = {};\n"
      "  static POINTMILL_DEVICE float scale() {{ return __uint_as_float({:#x}); }}\n}};\n\n",
      owner ? fmt::format("  using Format = {};\n", format_type(attention)) : "", attention.heads,
      width, attention.patch, attention.weights.empty() ? -1 : table_reach(attention),
      block_queries, !packing.is_only_packed(value), !readers.empty(),
      std::bit_cast<std::uint32_t>(attention.alpha * std::numbers::log2e_v<float>));
  const int blocks = width <= 16 && attention.weights.empty() ? 3 : 2;
  Kernel kernel{KernelKind::attention,
                kernel_source(owner ? "attention.cuh" : "attention_fp32.cuh", shape, group_threads,
                              blocks, 5, "attend<Shape>"),
                pack_table(attention)};
  const Binding packed = readers.empty() ? Binding{value} : Binding{readers[0], Binding::packed};
  kernel.buffers = {owner ? Binding{*owner, Binding::packed} : Binding{attention.operands[0]},
                    {attention.operands[1]},
                    {attention.operands[2]},
                    packing.is_only_packed(value) ? packed : Binding{value},
                    packed};
  kernel.threads = group_threads;
  kernel.rows = kernel.level = attention.rows;
  kernel.block_rows = attention.patch;
  kernel.channel_blocks = attention.heads * divide_up(attention.patch, block_queries);
  return kernel;
}

}  // namespace pointmill::cuda
