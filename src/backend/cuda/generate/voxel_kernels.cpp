#include "backend/cuda/generate/voxel_kernels.h"

#include <bit>
#include <numbers>

#include "backend/cuda/generate/stage_kernels.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

// Scores are in powers of two.
Kernel attention_kernel(const Program& program, ValueId value) {
  const Operation& attention = program[value];
  const int width = attention.channels / attention.heads;
  const int bytes = operand_bytes(attention.precision);
  const std::string shape = fmt::format(
      "struct Shape {{\n  using Format = {};\n"
      "  static constexpr int heads = {}, width = {}, patch = {}, reach = {};\n"
      "  static POINTMILL_DEVICE float scale() {{ return __uint_as_float({:#x}); }}\n}};\n\n",
      bytes == 2 ? format_type(attention) : "Fp32", attention.heads, width, attention.patch,
      attention.weights.empty() ? -1 : table_reach(attention),
      std::bit_cast<std::uint32_t>(attention.alpha * std::numbers::log2e_v<float>));
  const int blocks = width <= 16 && attention.weights.empty() ? 3 : 2;
  Kernel kernel{KernelKind::attention,
                kernel_source("attention.cuh", shape, group_threads, blocks, 4, "attend<Shape>")};
  for (int head = 0; head < attention.heads; ++head) {
    for (std::size_t entry = head; entry < attention.weights.size(); entry += attention.heads) {
      const float number = attention.weights[entry] * std::numbers::log2e_v<float>;
      kernel.constants.append(reinterpret_cast<const char*>(&number), sizeof number);
    }
  }
  kernel.threads = group_threads;
  kernel.block_rows = attention.patch;
  kernel.channel_blocks =
      attention.heads * divide_up(attention.patch, attention_queries(width, bytes));
  kernel.level = attention.rows;
  kernel.first_layer = layer_number(program, value);
  return kernel;
}

Kernel grid_kernel(KernelKind kind, std::size_t buffers, const std::string& function) {
  const int threads = kind == KernelKind::team ? grid_threads : taps_threads;
  Kernel kernel{kind, kernel_source("grid.cuh", "", threads, 1, buffers, function)};
  kernel.threads = threads;
  return kernel;
}

Kernel kernel_without_buffers(const Program& program, ValueId value) {
  const Operation& operation = program[value];
  const int side = program.row_sets[operation.rows].voxel;
  switch (operation.kind) {
    case OpKind::voxels:
      return grid_kernel(KernelKind::team, 2, side == 1 ? "sort_points" : "coarsen");
    case OpKind::curve:
      return grid_kernel(KernelKind::team, 3,
                         fmt::format("order_along<{}>", static_cast<int>(operation.curve)));
    case OpKind::adjacent:
      return grid_kernel(
          KernelKind::taps, 3,
          fmt::format("list_taps<{}, {}, {}>", operation.channels,
                      program.row_sets[program[operation.operands[0]].rows].voxel, side));
    default: return attention_kernel(program, value);
  }
}

}  // namespace

Kernel voxel_kernel(const Program& program, ValueId value) {
  Kernel kernel = kernel_without_buffers(program, value);
  for (const ValueId operand : program[value].operands) kernel.buffers.push_back({operand});
  kernel.buffers.push_back({value});
  if (program[value].kind == OpKind::curve) kernel.buffers.push_back({value, Binding::scratch});
  kernel.rows = program[value].rows;
  return kernel;
}

}  // namespace pointmill::cuda
