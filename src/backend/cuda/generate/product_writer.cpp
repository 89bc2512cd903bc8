// The part of ValueWriter that writes linears and transforms.

#include <algorithm>

#include "backend/cuda/generate/value_writer.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

bool ends_in_a_sum(const Operation& operation) {
  return is_product(operation) || operation.kind == OpKind::affine ||
         (operation.kind == OpKind::binary && operation.binary == Binary::add);
}

}  // namespace

int layer_number(const Program& program, ValueId product) {
  return static_cast<int>(
      std::ranges::count_if(std::span(program.operations).first(product), is_product));
}

std::string ValueWriter::operand(ValueId product, const Slice& slice) {
  const Operation& operation = program[product];
  const ValueId value = input_of(program, operation);
  // Each 8-bit layer has a limit of its own.
  const bool in_8_bits = is_8_bit(operation.precision);
  return remember(
      {value, in_8_bits ? std::to_string(product) : format_type(operation), slice}, [&] {
        const int registers = row_bytes(slice.width, operation.precision) / 8;
        if (const auto owner = packing.owner(program, stage, product)) {
          return code.define(registers, "load_packed<{}, {}>({}, at)", format_type(operation),
                             slice.width, buffer({*owner, Binding::packed}));
        }
        // The conversion does a ReLU for free.
        const bool absorbs = program[value].kind == OpKind::unary &&
                             program[value].unary == Unary::relu &&
                             is_private(program, stage, value);
        const ValueId made = absorbs ? program[value].operands[0] : value;
        std::string source = tile(made, slice);
        const bool relu = absorbs || (in_8_bits && operation.never_negative);
        if (in_8_bits) note_range(product, source, relu);
        if (in_8_bits && !ends_in_a_sum(program[made]))
          source = fmt::format("unfolded({})", source);
        return code.define(registers, "to_operand<{}, {}>({})", format_type(operation), relu,
                           source);
      });
}

void ValueWriter::note_range(ValueId linear, const std::string& input, bool relu) {
  code.line("own.guard.note(exceeds<{}>({}, {}), {});", relu, input,
            constants.vector<float>(linear, 2, {&program[linear].input_limit, 1}),
            layer_of(linear));
}

std::string ValueWriter::product(ValueId value, const Slice& outputs,
                                 const std::function<std::string()>& write_term) {
  const Operation& operation = program[value];
  const ValueId source = operation.operands[0];
  const auto write_start = [&]() -> std::string {
    const std::string term = write_term ? write_term() : "";
    if (operation.bias.empty())
      return write_term ? term : fmt::format("fill<{}>(0, 0)", outputs.width);
    const std::string bias = vector(value, 0, operation.bias, outputs);
    return write_term ? fmt::format("binary<function::add>({}, {})", term, bias) : bias;
  };
  const bool in_8_bits = is_8_bit(operation.precision);
  std::string sums;
  const auto write_sums = [&] {
    const std::string start =
        in_8_bits ? fmt::format("Sums<{}, {}>()", format_type(operation), outputs.width)
                  : write_start();
    return sums = code.define(padded(outputs.width) / 2, "{}", start);
  };
  if (streams_input(value)) {
    multiply_packed(value, packing.owner(program, stage, value).value_or(value), outputs,
                    write_sums);
  } else {
    // The sums come last, so that they do not take registers while the operand is made.
    if (is_wide(source)) {
      hoist_narrow_parts(source);
    } else {
      operand(value, whole(source));
    }
    write_sums();
    if (memory.cached.contains(value)) require_cached(value);
    for_slices(source, [&](const Slice& inputs) { multiply(value, sums, inputs, outputs); });
    if (is_wide(source)) code.line("settle<{}>({});", format_type(operation), sums);
  }
  if (operand_bytes(operation.precision) == 2) {
    code.line("own.guard.watch({}, {});", sums, layer_of(value));
    // The report's branch also stops the assembler from starting on the next layer's registers
    // early, which it does even where they then do not fit.
    if (memory.pooled_product) code.line("own.guard.report(batch, at.cloud[0]);");
  }
  if (!in_8_bits) return sums;
  const std::string addend = write_start();
  return code.define(padded(outputs.width) / 2, "scale_sums({}, {}, {})", sums,
                     vector(value, 1, operation.scales, outputs), addend);
}

bool ValueWriter::streams_input(ValueId product) const {
  if (!packing.owner(program, stage, product)) return false;
  const ValueId source = program[product].operands[0];
  return taps_of(program, source) > 1 || is_wide(source);
}

void ValueWriter::multiply_packed(ValueId value, ValueId owner, const Slice& outputs,
                                  const std::function<std::string()>& write_sums) {
  const Operation& linear = program[value];
  const ValueId source = linear.operands[0];
  const int bytes = operand_bytes(linear.precision);
  // A step hides the latency of the next one's fetch, so it is as deep as the registers allow.
  const int most_depth = std::min(bytes == 4 ? 32 : (outputs.width <= 64 ? 512 : 256) / bytes,
                                  block_depth(value, {0, 512}, outputs));
  const PackedSteps steps = packed_steps(program, linear, most_depth);
  const int depth = steps.taps * steps.depth;
  const int taps = taps_of(program, source);
  const std::string sums = write_sums();
  const std::string matrix = buffer({owner, Binding::packed});
  const std::string fetcher = code.define(
      depth * bytes / 4 + 4 * steps.taps, "PackedProduct<{}, {}, {}, {}, {}>({}, {}, at)",
      format_type(linear), program[input_of(program, linear)].channels, taps, steps.taps,
      steps.depth, matrix, taps > 1 ? buffer({program[source].operands[1]}) : "nullptr");
  std::string weights = "own.weights";
  if (memory.streamed.contains(value)) {
    for (int first = 0; first < steps.count * depth; first += depth) {
      constants.stream_block(value, {first, std::min(depth, program[source].channels - first)},
                             outputs);
    }
  } else {
    weights = fmt::format("ResidentBlocks{{{}, {}}}",
                          constants.resident_block(
                              value, {}, outputs, is_wide(value) ? tiling_.slice : linear.channels),
                          depth * padded(outputs.width) * bytes);
  }
  code.line("{}.add_to({}, {});", fetcher, sums, weights);
  if (bytes < 4) ++awaited_products_;
}

int ValueWriter::block_depth(ValueId value, const Slice& inputs, const Slice& outputs) const {
  const Precision precision = program[value].precision;
  const int bytes = operand_bytes(precision);
  const int step = padded_depth(1, bytes);
  int numbers = padded_depth(inputs.width, bytes) * padded(outputs.width);
  if (memory.streamed.contains(value)) numbers = memory.slot_bytes / bytes;
  if (program[value].kind == OpKind::transform) numbers = matrix_block_numbers;
  const int depth = numbers / padded(outputs.width) / step * step;
  // Each step of an FP32 product selects its registers from all those of the block.
  const bool selects = precision == Precision::fp32 && !memory.cached.contains(value);
  return selects ? std::min(depth, 64) : depth;
}

void ValueWriter::multiply(ValueId value, const std::string& sums, const Slice& inputs,
                           const Slice& outputs) {
  const Operation& operation = program[value];
  const int bytes = operand_bytes(operation.precision);
  const int awaited_before = awaited_products_;
  const std::string x = operand(value, inputs);
  const bool repeats = outputs.loop >= 0 && inputs.loop < 0 && scopes_.size() > 1;
  // Across turns, the assembler may itself move an operand out of the loop.
  if (bytes < 4 && (repeats || tiling_.in_turns)) code.line("renew({}, launch);", x);
  // If a product on wgmma makes each slice of the operand, its wait serves for this one too. One
  // in 32 bits does not wait, and could give up a slot that this one still reads.
  const bool overlaps = is_wide(operation.operands[0]) && awaited_products_ > awaited_before &&
                        operation.kind == OpKind::linear && !memory.streams_32_bits;
  if (bytes < 4) ++awaited_products_;
  const int depth = block_depth(value, inputs, outputs);
  for (int first = 0; first < inputs.width; first += depth) {
    const Slice part{inputs.first + first, std::min(depth, inputs.width - first), inputs.loop};
    const bool more_follow = first + depth < inputs.width && operation.kind == OpKind::linear;
    // 8-bit sums start from nothing, so the first product need not read them.
    const bool sets = bytes == 1 && first == 0 && !is_wide(operation.operands[0]);
    const char* mode = overlaps || more_follow ? (sets ? "start_setting" : "start_adding")
                                               : (sets ? "set" : "add");
    if (memory.streamed.contains(value)) {
      constants.stream_block(value, part, outputs);
      code.line("multiply_streamed<{}, {}, {}>({}, {}, own.weights);", first,
                padded_depth(part.width, bytes), mode, sums, x);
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
    code.line("multiply<{}, {}, {}>({}, {}, {});", first, padded_depth(part.width, bytes), mode,
              sums, x, block);
  }
}

std::string ValueWriter::read_matrix(ValueId transform, const Slice& inputs, const Slice& outputs) {
  const Operation& operation = program[transform];
  const ValueId matrix = operation.operands[1];
  return code.define(padded(inputs.width) * padded(outputs.width) / group_threads,
                     "CloudMatrix<{}, {}, {}, {}, {}, {}>({}, at.cloud[0], {}, {})",
                     format_type(operation), padded(inputs.width), outputs.width,
                     program[operation.operands[0]].channels, operation.channels,
                     is_max_pool(program[matrix]), buffer({matrix}), inputs.start(),
                     outputs.start());
}

void ValueWriter::write_matrix(ValueId transform, const std::string& matrix, int cache_offset) {
  code.line("own.guard.note(!{}.write(own.cache + {}), {});", matrix, cache_offset,
            layer_of(transform));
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
