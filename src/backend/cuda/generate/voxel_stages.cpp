#include "backend/cuda/generate/voxel_stages.h"

#include <algorithm>
#include <string_view>

#include "backend/cuda/generate/formats.h"
#include "base/fail.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

bool reads_packed(const Program& program, const Stage& stage, const Operation& step) {
  if (!is_product(step) || !program.is_voxels(step.rows) ||
      !std::ranges::binary_search(stage.loads, input_of(program, step)))
    return false;
  if (step.kind == OpKind::attention) return attends_packed(program, step);
  const Operation& input = program[input_of(program, step)];
  return input.kind != OpKind::attention ||
         (attends_packed(program, input) && input.precision == step.precision);
}

// Each 8-bit layer has a limit of its own.
bool shares_operand(const Program& program, ValueId one, ValueId other) {
  return one == other ||
         (!is_8_bit(program[one].precision) && program[one].kind == program[other].kind &&
          program[one].precision == program[other].precision);
}

}  // namespace

bool attends_packed(const Program& program, const Operation& operation) {
  return operation.kind == OpKind::attention && operand_bytes(operation.precision) == 2 &&
         operation.channels / operation.heads % channel_step == 0 &&
         program[operation.operands[0]].kind != OpKind::attention;
}

void pad_taps(Program& program) {
  const std::vector<int> uses = count_uses(program);
  std::set<ValueId> windows;
  for (ValueId value = 0; value < program.size(); ++value) {
    if (taps_of(program, value) > 1) windows.insert(value);
    Operation& linear = program.operations[value];
    if (linear.kind != OpKind::linear) continue;
    const ValueId window = linear.operands[0];
    const Operation& source = program[input_of(program, linear)];
    if (uses[window] > 1 || source.kind == OpKind::attention || windows.erase(window) == 0)
      continue;
    const int depth = padded_depth(source.channels, operand_bytes(linear.precision));
    if (depth == source.channels) continue;
    std::vector<float> weights(linear.weights.size() / source.channels * depth);
    for (std::size_t i = 0; i < linear.weights.size(); ++i) {
      weights[i / source.channels * depth + i % source.channels] = linear.weights[i];
    }
    linear.weights = std::move(weights);
    program.operations[window].channels = taps_of(program, window) * depth;
  }
  if (!windows.empty()) {
    fail("the window of '{}' is no plain convolution, which a GPU needs; use the CPU",
         program[*windows.begin()].name);
  }
}

Packing::Packing(const StagedProgram& staged) {
  const Program& program = staged.program;
  for (const Stage& stage : staged.stages) {
    for (const ValueId step : stage.steps) {
      const Operation& operation = program[step];
      if (reads_packed(program, stage, operation)) {
        if (!owner(program, stage, step)) owners_[input_of(program, operation)].push_back(step);
      } else if (taps_of(program, step) == 1) {
        for (const ValueId operand : operation.operands) {
          if (std::ranges::binary_search(stage.loads, operand)) plain_.insert(operand);
        }
      }
    }
  }
}

std::optional<ValueId> Packing::owner(const Program& program, const Stage& stage,
                                      ValueId product) const {
  if (!reads_packed(program, stage, program[product])) return std::nullopt;
  for (const ValueId other : owners_of(input_of(program, program[product]))) {
    if (shares_operand(program, other, product)) return other;
  }
  return std::nullopt;
}

std::vector<ValueId> Packing::owners_of(ValueId value) const {
  return owners_.contains(value) ? owners_.at(value) : std::vector<ValueId>();
}

int block_columns(const Program& program, const Stage& stage) {
  if (!program.is_voxels(stage.rows) || quad_columns(program, stage) > 0) return 0;
  const int channels = program[stage.stores[0]].channels;
  const auto is_separable = [&](ValueId step) {
    const Operation& operation = program[step];
    if (taps_of(program, step) > 1) return true;
    if (operation.channels != channels || operation.rows != stage.rows) return false;
    return operation.kind != OpKind::linear ||
           std::ranges::binary_search(stage.loads, input_of(program, operation));
  };
  if (channels <= held_on_voxels || channels % 64 != 0 ||
      !std::ranges::all_of(stage.steps, is_separable))
    return 0;
  // Narrower blocks fetch the same rows more often, so they pay only while blocks are scarce.
  const auto is_shallow = [&](ValueId step) {
    return program[step].kind != OpKind::linear ||
           program[program[step].operands[0]].channels <= 256;
  };
  if (channels >= 1024 && channels % 256 == 0 && std::ranges::all_of(stage.steps, is_shallow))
    return 256;
  return channels > 512 && channels % 128 == 0 ? 128 : 64;
}

int quad_columns(const Program& program, const Stage& stage) {
  if (!program.is_voxels(stage.rows)) return 0;
  const int channels = program[stage.stores[0]].channels;
  constexpr int quads = warp_threads / 4;
  if (channels % (quads * 32) != 0 || channels > quads * 64) return 0;
  const auto fits = [&](ValueId value) {
    const Operation& operation = program[value];
    const bool is_simple = !is_product(operation) && operation.kind != OpKind::select &&
                           operation.kind != OpKind::broadcast && operation.rows == stage.rows;
    return is_simple && (operation.channels == channels || operation.channels == 1) &&
           (operation.kind != OpKind::channel_reduce ||
            program[operation.operands[0]].channels == channels);
  };
  const auto is_wide = [&](ValueId value) { return program[value].channels == channels; };
  // A report of their range could not tell a warp's two rows apart, if those are of two clouds.
  const bool has_8_bits = std::ranges::any_of(program.operations, [&](const Operation& operation) {
    return is_8_bit(operation.precision) &&
           std::ranges::binary_search(stage.stores, input_of(program, operation));
  });
  return std::ranges::all_of(stage.steps, fits) && std::ranges::all_of(stage.stores, is_wide) &&
                 !has_8_bits
             ? channels / quads
             : 0;
}

PackedSteps packed_steps(const Program& program, const Operation& linear, int most_depth) {
  const int bytes = operand_bytes(linear.precision);
  const int taps = taps_of(program, linear.operands[0]);
  const int depth = padded_depth(program[input_of(program, linear)].channels, bytes);
  // What a lane fetches at once.
  const int unit = (depth * bytes % 64 == 0 ? 64 : 32) / bytes;
  PackedSteps steps{1, unit};
  for (int own = unit; own <= most_depth; own += unit) {
    if (depth % own == 0) steps.depth = own;
  }
  for (int own = 2; own * depth <= most_depth && own <= 5; ++own) {
    if (taps % own == 0) steps.taps = own;
  }
  steps.count = taps / steps.taps * depth / steps.depth;
  return steps;
}

}  // namespace pointmill::cuda
