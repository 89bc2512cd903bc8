#include "backend/cuda/generate/value_writer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

#include "backend/cuda/generate/stage_kernels.h"
#include "base/fail.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

std::string literal(float value) {
  return fmt::format("__uint_as_float({:#x})", std::bit_cast<std::uint32_t>(value));
}

}  // namespace

ValueWriter::ValueWriter(const Program& staged_program, const Stage& own_stage,
                         const MemoryPlan& memory_plan, Tiling tiling, std::set<ValueId> settled,
                         Packing own_packing)
    : program(staged_program),
      stage(own_stage),
      memory(memory_plan),
      constants(program, memory.vectors_resident),
      packing(std::move(own_packing)),
      tiling_(tiling),
      settled_(std::move(settled)),
      // A kernel without tiles, or on voxels, waits before it asks for any value.
      waited_(tiling.held == 1 || program.is_voxels(stage.rows)) {
  const auto first =
      std::ranges::find_if(stage.steps, [&](ValueId step) { return is_product(program[step]); });
  if (program.is_voxels(stage.rows) && first != stage.steps.end())
    first_layer = layer_number(program, *first);
}

void ValueWriter::wait() {
  if (!std::exchange(waited_, true)) code.line("wait_and_start_next();");
}

int ValueWriter::buffer_index(Binding binding) {
  const auto index = std::ranges::find(buffers, binding) - buffers.begin();
  if (index == std::ssize(buffers)) buffers.push_back(binding);
  return static_cast<int>(index);
}

std::string ValueWriter::buffer(Binding binding) {
  if (!settled_.contains(binding.value)) wait();
  return fmt::format("buffers[{}]", buffer_index(binding));
}

bool ValueWriter::is_paired(ValueId value) const {
  return program[value].channels % 2 == 0 && program[value].kind != OpKind::input &&
         !is_output(program, value);
}

bool ValueWriter::is_loaded(ValueId value) const {
  return !std::ranges::binary_search(stage.steps, value);
}

int ValueWriter::registers(const Slice& slice) {
  return slice.width == 1 ? 2 : padded(slice.width) / 2;
}

std::string ValueWriter::remember(const Key& key, const std::function<std::string()>& write) {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return found->second;
  }
  std::string name = write();
  scopes_.back()[key] = name;
  return name;
}

std::string ValueWriter::tile(ValueId value, const Slice& slice) {
  const Slice part = is_wide(value) ? slice : whole(value);
  return remember({value, "", part}, [&] { return compute(value, part); });
}

// What does not change from slice to slice is computed before the loop. Returns the values
// that the loop will read from the cache.
std::vector<ValueId> ValueWriter::hoist_narrow_parts(ValueId value) {
  std::vector<ValueId> cached;
  for (std::set<ValueId> pending{value}; !pending.empty();) {
    const ValueId next = pending.extract(std::prev(pending.end())).value();
    const Operation& operation = program[next];
    if (is_loaded(next) || operation.kind == OpKind::select ||
        operation.kind == OpKind::window_max || streams_input(next))
      continue;
    if (is_lookup(operation)) {
      looked_up_rows(next);
      continue;
    }
    if (memory.cached.contains(next)) cached.push_back(next);
    for (const ValueId source : operation.operands) {
      if (program[source].rows != stage.rows) continue;
      if (is_wide(source)) {
        pending.insert(source);
      } else if (is_product(operation)) {
        operand(next, whole(source));
      } else {
        tile(source, whole(source));
      }
    }
  }
  return cached;
}

void ValueWriter::for_slices(ValueId value, const std::function<void(const Slice&)>& write) {
  if (!is_wide(value)) return write(whole(value));
  if (quad_slice_) return write(*quad_slice_);
  for (const ValueId cached : hoist_narrow_parts(value)) require_cached(cached);
  const auto in_block = [&](const std::string& head, const Slice& slice) {
    code.open(head);
    scopes_.emplace_back();
    write(slice);
    scopes_.pop_back();
    code.close();
  };
  const int channels = program[value].channels;
  const int end = channels / tiling_.slice * tiling_.slice;
  if (end > 0) {
    const int loop = loops_++;
    code.line("#pragma unroll 1");
    constants.open_loop();
    in_block(fmt::format("for (int c{0} = 0; c{0} < {1}; c{0} += {2})", loop, end, tiling_.slice),
             {0, tiling_.slice, loop});
    constants.close_loop(loop, end, tiling_.slice);
  }
  if (end < channels) in_block("", {end, channels - end});
}

void ValueWriter::for_own_columns(int channels, const std::function<void(const Slice&)>& write) {
  const int loop = loops_++;
  code.line("const int c{} = blockIdx.y * {};", loop, tiling_.slice);
  constants.open_loop();
  write({0, tiling_.slice, loop});
  constants.close_loop(loop, channels, tiling_.slice);
}

void ValueWriter::for_quad_columns(const std::function<void(const Slice&)>& write) {
  code.line("const int c{} = quad() * {};", loops_, tiling_.slice);
  write(quad_slice_.emplace(Slice{0, tiling_.slice, loops_++}));
}

void ValueWriter::for_turns(const std::function<void()>& write) {
  wait();
  for (const ValueId step : stage.steps) {
    if (program[step].kind != OpKind::broadcast || is_wide(step)) continue;
    provide(step, whole(step), load(program[step].operands[0], "at.row", whole(step)));
  }
  const int size = program.row_sets[stage.rows].size;
  code.line("const Rows points = at;");
  code.line("#pragma unroll 1");
  code.open(fmt::format("for (int turn = blockIdx.y; turn < {}; turn += gridDim.y)", size));
  code.line("const Rows at = neighbours_of<{}>(points, turn);", size);
  scopes_.emplace_back();
  write();
  scopes_.pop_back();
  code.close();
}

std::string ValueWriter::compute(ValueId value, const Slice& slice) {
  if (is_loaded(value)) return load(value, "at.row", slice);
  const Operation& operation = program[value];
  switch (operation.kind) {
    case OpKind::constant:
      return code.define(registers(slice), "{}", vector(value, 0, operation.bias, slice));
    case OpKind::count: wait(); return code.define(registers(slice), "count_points(batch, at)");
    case OpKind::linear:
    case OpKind::transform: return product(value, slice, nullptr);
    case OpKind::affine: return affine(value, slice);
    case OpKind::unary:
      return code.define(registers(slice), "unary<function::{}>({}, {}, {})",
                         name_of(operation.unary), tile(operation.operands[0], slice),
                         literal(operation.alpha), literal(operation.beta));
    case OpKind::binary: return binary(value, slice);
    case OpKind::select: return select(value, slice);
    case OpKind::channel_reduce: return channel_reduce(value);
    case OpKind::window_max:
      return code.define(registers(slice) + 72, "window_max<{}, {}, {}, {}>({} + {}, {}, at)",
                         slice.width, operation.channels, is_paired(operation.operands[0]),
                         program[operation.operands[1]].channels, buffer({operation.operands[0]}),
                         slice.start(), buffer({operation.operands[1]}));
    case OpKind::window:
    case OpKind::gather:
    case OpKind::interpolate: return look_up(value, slice);
    case OpKind::broadcast:
      if (!memory.cached.contains(value)) return load(operation.operands[0], "at.parent", slice);
      require_cached(value);
      // A thread's two rows are the same.
      return code.define(registers(slice) / 2, "load_vector<{}>(own.cache + {}, {})", slice.width,
                         memory.cached.at(value), slice.start());
    default: fail("operation '{}' was not lowered for the GPU", operation.name);
  }
}

std::string ValueWriter::load(ValueId value, const char* rows, const Slice& slice) {
  const std::string loaded =
      fmt::format("load<{}, {}, {}>({} + {}, {})", slice.width, program[value].channels,
                  is_paired(value), buffer({value}), slice.start(), rows);
  if (is_max_pool(program[value]))
    return code.define(registers(slice), "decode_maxima({})", loaded);
  return code.define(registers(slice), "{}", loaded);
}

std::string ValueWriter::vector(ValueId value, int key, const Numbers& numbers,
                                const Slice& slice) {
  return fmt::format("load_vector<{}>({}, {})", slice.width,
                     constants.vector(value, key, numbers.span()), slice.start());
}

std::string ValueWriter::affine(ValueId value, const Slice& slice) {
  const Operation& operation = program[value];
  const ValueId source = operation.operands[0];
  const bool only_shifts = std::ranges::count(operation.weights, 1.0F) == operation.channels;
  // The guard reads the sums, so they must not start out infinite.
  const bool finite = std::ranges::all_of(operation.bias, [](float x) { return std::isfinite(x); });
  if (only_shifts && finite && program[source].kind == OpKind::transform &&
      is_private(program, stage, source)) {
    return product(source, slice, [&] { return vector(value, 0, operation.bias, slice); });
  }
  std::string scaled = tile(source, slice);
  if (!only_shifts) {
    scaled = fmt::format("binary<function::multiply>({}, {})", scaled,
                         vector(value, 1, operation.weights, slice));
  }
  if (!only_shifts && std::ranges::count(operation.bias, 0.0F) == operation.channels) {
    return code.define(registers(slice), "{}", scaled);
  }
  return code.define(registers(slice), "binary<function::add>({}, {})", scaled,
                     vector(value, 0, operation.bias, slice));
}

std::string ValueWriter::binary(ValueId value, const Slice& slice) {
  const Operation& operation = program[value];
  const ValueId left = operation.operands[0];
  const ValueId right = operation.operands[1];
  if (operation.binary == Binary::add && program[left].channels == program[right].channels) {
    // A product starts its sums from the other term.
    for (const auto& [term, other] : {std::pair(right, left), std::pair(left, right)}) {
      if (is_product(program[term]) && is_private(program, stage, term)) {
        return product(term, slice, [&, start = other] { return tile(start, slice); });
      }
    }
  }
  const std::string x = tile(left, slice);
  const std::string y = tile(right, slice);
  return code.define(registers(slice), "binary<function::{}>({}, {})", name_of(operation.binary), x,
                     y);
}

std::string ValueWriter::select(ValueId value, const Slice& slice) {
  const std::vector<Pick> picks = picks_of(program, value);
  const std::vector<ValueId>& parts = program[value].operands;
  std::string result = code.define(registers(slice), "fill<{}>(0, 0)", slice.width);
  for (const ValueId part : std::set(parts.begin(), parts.end())) {
    std::vector<int> table;
    table.reserve(picks.size());
    for (const Pick& pick : picks) table.push_back(pick.value == part ? pick.channel : -1);
    code.line("pick<{}, {}>({}, {}, at.row, {}, {});", program[part].channels,
              is_max_pool(program[part]), result, buffer({part}),
              constants.vector<int>(value, part, table), slice.start());
  }
  return result;
}

std::string ValueWriter::looked_up_rows(ValueId lookup) {
  const std::vector<ValueId>& operands = program[lookup].operands;
  const int size = level_size(program, program[operands[0]].rows);
  return remember({operands[1], "rows", {}}, [&] {
    const std::string indices = buffer({operands[1]});
    if (program[lookup].kind != OpKind::interpolate) {
      return code.define(2, "find_sources<{}>({}, at, batch)", size, indices);
    }
    const std::string positions = buffer({operands[2]});
    return code.define(12, "find_blends<{}, {}>({}, {}, {}, at, batch)",
                       program[operands[2]].channels, size, indices, positions,
                       buffer({operands[3]}));
  });
}

std::string ValueWriter::look_up(ValueId value, const Slice& slice) {
  const ValueId source = program[value].operands[0];
  const std::string rows = looked_up_rows(value);
  return code.define(registers(slice), "{}<{}, {}, {}, {}>({} + {}, {})",
                     program[value].kind == OpKind::interpolate ? "interpolate" : "gather",
                     slice.width, program[source].channels, is_paired(source),
                     is_max_pool(program[source]), buffer({source}), slice.start(), rows);
}

std::string ValueWriter::channel_reduce(ValueId value) {
  const ValueId source = program[value].operands[0];
  const char* reduction = program[value].reduction == Reduction::max ? "Max" : "Sum";
  const std::string partial = code.define(2, "fill<1>({0}::neutral(), {0}::neutral())", reduction);
  for_slices(source, [&](const Slice& slice) {
    code.line("reduce_channels<{}>({}, {});", reduction, partial, tile(source, slice));
  });
  return code.define(2, "reduce_quad<{}{}>({})", reduction, quad_slice_ ? ", warp_threads" : "",
                     partial);
}

}  // namespace pointmill::cuda
