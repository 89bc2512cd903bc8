// The part of ValueWriter that writes linears and transforms.

#include <algorithm>

#include "backend/cuda/generate/value_writer.h"
#include "program/analysis.h"

namespace pointmill::cuda {

std::string ValueWriter::product(ValueId value, const Slice& outputs,
                                 const std::function<std::string()>& write_start) {
  const Operation& operation = program[value];
  const ValueId source = operation.operands[0];
  // The sums come last, so that they do not take registers while the operand is made.
  if (is_wide(source)) {
    hoist_narrow_parts(source);
  } else {
    operand(source, whole(source));
  }
  std::string start = write_start ? write_start() : "";
  if (!operation.bias.empty()) {
    const std::string bias = vector(value, 0, operation.bias, outputs);
    start = write_start ? fmt::format("binary<function::add>({}, {})", start, bias) : bias;
  }
  if (start.empty()) start = fmt::format("fill<{}>(0, 0)", outputs.width);
  std::string sums = code.define(padded(outputs.width) / 2, "{}", start);
  if (memory.cached.contains(value)) require_cached(value);
  for_slices(source, [&](const Slice& inputs) { multiply(value, sums, inputs, outputs); });
  if (is_wide(source)) code.line("settle<Format>({});", sums);
  if (target.operand_bytes() != 2) return sums;
  code.line("own.guard.watch({}, {});", sums, value);
  // The report's branch also stops the assembler from starting on the next layer's registers early,
  // which it does even where they then do not fit.
  if (memory.pooled_product) code.line("own.guard.report(batch, at.cloud[0]);");
  return sums;
}

int ValueWriter::block_depth(ValueId value, const Slice& inputs, const Slice& outputs) const {
  int numbers = padded(inputs.width) * padded(outputs.width);
  if (memory.streamed.contains(value)) numbers = memory.slot_bytes / target.operand_bytes();
  if (program[value].kind == OpKind::transform) numbers = matrix_block_numbers;
  const int depth = numbers / padded(outputs.width) / channel_step * channel_step;
  // Each step of an FP32 product selects its registers from all those of the block.
  const bool selects = target.precision == Precision::fp32 && !memory.cached.contains(value);
  return selects ? std::min(depth, 64) : depth;
}

void ValueWriter::multiply(ValueId value, const std::string& sums, const Slice& inputs,
                           const Slice& outputs) {
  const Operation& operation = program[value];
  const int products_before = products_;
  const std::string x = operand(operation.operands[0], inputs);
  // If a product makes each slice of the operand, its wait serves for this one too.
  const bool overlaps = is_wide(operation.operands[0]) && products_ > products_before &&
                        operation.kind == OpKind::linear;
  ++products_;
  const int depth = block_depth(value, inputs, outputs);
  for (int first = 0; first < inputs.width; first += depth) {
    const Slice part{inputs.first + first, std::min(depth, inputs.width - first), inputs.loop};
    const bool more_follow = first + depth < inputs.width && operation.kind == OpKind::linear;
    const char* mode = overlaps || more_follow ? "start_adding" : "add";
    if (memory.streamed.contains(value)) {
      constants.stream_block(value, part, outputs);
      code.line("multiply_streamed<{}, {}, {}>({}, {}, own.weights);", first, padded(part.width),
                mode, sums, x);
      continue;
    }
    std::string block;
    if (operation.kind == OpKind::linear) {
      block = constants.resident_block(value, part, outputs,
                                       is_wide(value) ? tiling_.slice : operation.channels);
    } else if (memory.cached.contains(value)) {
      block = fmt::format("own.cache + {}", memory.cached.at(value));
    } else {
      const std::string matrix = read_matrix(value, part, outputs);
      code.line("sync_group();");
      write_matrix(value, matrix, memory.scratch_start);
      code.line("publish_cache();");
      block = fmt::format("own.cache + {}", memory.scratch_start);
    }
    code.line("multiply<{}, {}, {}>({}, {}, {});", first, padded(part.width), mode, sums, x, block);
  }
}

std::string ValueWriter::read_matrix(ValueId transform, const Slice& inputs, const Slice& outputs) {
  const Operation& operation = program[transform];
  const ValueId matrix = operation.operands[1];
  return code.define(padded(inputs.width) * padded(outputs.width) / group_threads,
                     "CloudMatrix<Format, {}, {}, {}, {}, {}>({}, at.cloud[0], {}, {})",
                     padded(inputs.width), outputs.width, program[operation.operands[0]].channels,
                     operation.channels, is_max_pool(program[matrix]), buffer({matrix}),
                     inputs.start(), outputs.start());
}

void ValueWriter::write_matrix(ValueId transform, const std::string& matrix, int cache_offset) {
  code.line("own.guard.note(!{}.write(own.cache + {}), {});", matrix, cache_offset, transform);
}

void ValueWriter::require_cached(ValueId value) {
  refresh_cache(settled_.contains(program[value].operands.back()));
}

void ValueWriter::refresh_cache(bool settled) {
  std::map<ValueId, std::string> parts;
  for (const auto& [value, offset] : memory.cached) {
    if (settled_.contains(program[value].operands.back()) == settled) parts[value];
  }
  if (parts.empty() || !refreshed_.insert(settled).second) return;
  if (!settled) wait();
  code.open("if (own.new_cloud)");
  for (auto& [value, name] : parts) {
    const Operation& operation = program[value];
    const ValueId source = operation.operands[0];
    name = operation.kind == OpKind::transform
               ? read_matrix(value, whole(source), whole(value))
               : code.define(divide_up(operation.channels, group_threads),
                             "CloudRow<{}, {}>({}, at.cloud[0])", operation.channels,
                             is_max_pool(program[source]), buffer({source}));
  }
  code.line("sync_group();");
  for (const auto& [value, name] : parts) {
    if (program[value].kind == OpKind::transform) {
      write_matrix(value, name, memory.cached.at(value));
    } else {
      code.line("{}.write(own.cache + {});", name, memory.cached.at(value));
    }
  }
  code.line("publish_cache();");
  code.close();
}

}  // namespace pointmill::cuda
