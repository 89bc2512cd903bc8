#include "backend/cpu/schedule.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.h"
#include "program/analysis.h"

namespace pointmill::cpu {
namespace {

// Beyond this many live channels nothing stays in cache, and fewer rows bound the scratch space.
constexpr std::int64_t most_usual_channels = 1 << 14;
constexpr int wide_tile_rows = 12;

bool contains(const std::vector<ValueId>& values, ValueId value) {
  return std::ranges::find(values, value) != values.end();
}

bool has_no_tiles(const Operation& operation) {
  return is_search(operation) || operation.kind == OpKind::attention;
}

/// The step that alone needs `value`, if there is one.
ValueId only_user(const Program& program, const Stage& stage, ValueId value) {
  if (contains(stage.stores, value)) return no_value;
  ValueId user = no_value;
  for (const ValueId step : stage.steps) {
    for (const ValueId operand : program[step].operands) {
      if (operand != value) continue;
      if (user != no_value) return no_value;
      user = step;
    }
  }
  return user;
}

/// Takes the only user of a product's result into its epilogue, if that can do it.
bool absorb(const Program& program, const Stage& stage, const Operation& user, Step& step) {
  if (user.kind == OpKind::unary && user.unary == Unary::relu) {
    step.relu = true;
    return true;
  }
  if (step.relu || user.channels != program[step.result].channels) return false;
  const auto add_to_bias = [&](const Numbers& shift) {
    // Adding two biases first would round differently from the program.
    float* bias = step.bias.data();
    if (std::any_of(bias, bias + user.channels, [](float b) { return b != 0; })) return false;
    std::ranges::copy(shift, bias);
    return true;
  };
  if (user.kind == OpKind::affine) {
    return std::ranges::all_of(user.weights, [](float scale) { return scale == 1; }) &&
           add_to_bias(user.bias);
  }
  if (user.kind != OpKind::binary || user.binary != Binary::add) return false;
  const ValueId other = user.operands[user.operands[0] == step.result ? 1 : 0];
  if (program[other].channels != user.channels) return false;
  if (program[other].kind == OpKind::constant) return add_to_bias(program[other].bias);
  if (program[other].kind != OpKind::broadcast || !contains(stage.steps, other) ||
      step.cloud_bias != no_value) {
    return false;
  }
  step.cloud_bias = program[other].operands[0];
  return true;
}

void fuse_epilogue(const Program& program, const Stage& stage, Step& step,
                   std::vector<bool>& fused) {
  for (ValueId user = only_user(program, stage, step.result); user != no_value;
       user = only_user(program, stage, user)) {
    if (!absorb(program, stage, program[user], step)) {
      step.pools = is_max_pool(program[user]);
      break;
    }
    step.result = user;
    fused[user] = true;
  }
  // Skipping zeros can change the sign of a sum that is zero. Adding any bias but -0 hides that.
  float* bias = step.bias.data();
  std::replace(bias, bias + program[step.result].channels, -0.F, 0.F);
}

std::vector<ChannelRun> runs_of(const Program& program, const Operation& select) {
  std::vector<ChannelRun> runs;
  int channel = 0;
  for (const Pick& pick : picks_of(program, select)) {
    const bool continues = !runs.empty() && runs.back().source == pick.value &&
                           runs.back().source_channel + runs.back().count == pick.channel;
    if (!continues) runs.push_back({pick.value, pick.channel, channel, 0});
    ++runs.back().count;
    ++channel;
  }
  return runs;
}

Step make_step(const Program& program, ValueId value, const InstructionSet& set) {
  const Operation& operation = program[value];
  Step step{.operation = value, .result = value, .reads = operation.operands};
  const int width = padded(operation.channels);
  step.bias = Buffer<float>(operation.bias.span(), width);
  switch (operation.kind) {
    case OpKind::linear:
      if (taps_of(program, operation.operands[0]) > 1) {
        step.convolution = Convolution(program, operation, set);
        step.reads = program[operation.operands[0]].operands;
      } else {
        step.weights = PackedWeights(program, operation, set);
      }
      break;
    case OpKind::affine: step.scale = Buffer<float>(operation.weights.span(), width); break;
    case OpKind::select: step.runs = runs_of(program, operation); break;
    case OpKind::reduce:
    case OpKind::channel_reduce:
      if (operation.reduction == Reduction::max || operation.reduction == Reduction::sum) break;
      [[fallthrough]];
    case OpKind::softmax:
    case OpKind::log_softmax:
    case OpKind::normalize: fail("operation '{}' has no kernel; lower it first", operation.name);
    default: break;
  }
  return step;
}

/// Fusion leaves broadcasts and constants that nothing reads.
void drop_unread(const Stage& stage, std::vector<Step>& steps) {
  std::vector<ValueId> needed = stage.stores;
  for (const Step& step : steps) needed.insert(needed.end(), step.reads.begin(), step.reads.end());
  std::erase_if(steps, [&](const Step& step) { return !contains(needed, step.result); });
}

/// Gives each tile a place, and takes over that of a dead one of the same width, which is in cache.
void place_tiles(const Program& program, const Stage& stage, const std::vector<bool>& in_memory,
                 Schedule& schedule) {
  std::vector<const Step*> last_step(program.size());
  for (const Step& step : schedule.steps) {
    last_step[step.result] = &step;
    for (const ValueId value : step.reads) last_step[value] = &step;
  }
  std::vector<std::int64_t>& places = schedule.places;
  places.assign(program.size(), Schedule::in_memory);
  std::map<int, std::vector<std::int64_t>> free_places;
  std::int64_t channels = 0;
  for (const Step& step : schedule.steps) {
    if (!in_memory[step.result] || !contains(stage.stores, step.result)) {
      const int width = padded(program[step.result].channels);
      std::vector<std::int64_t>& free = free_places[width];
      if (free.empty()) free.push_back(std::exchange(channels, channels + width));
      places[step.result] = free.back();
      free.pop_back();
    }
    for (ValueId value = 0; value < program.size(); ++value) {
      if (last_step[value] != &step || places[value] == Schedule::in_memory) continue;
      free_places[padded(program[value].channels)].push_back(places[value]);
    }
  }
  schedule.tile_rows = channels <= most_usual_channels ? usual_tile_rows : wide_tile_rows;
  for (std::int64_t& place : places) {
    if (place != Schedule::in_memory) place *= schedule.tile_rows;
  }
  schedule.operand_place = channels * schedule.tile_rows;
}

}  // namespace

std::vector<bool> values_in_memory(const StagedProgram& staged) {
  std::vector<bool> in_memory(staged.program.size());
  for (const Stage& stage : staged.stages) {
    for (const ValueId value : stage.loads) {
      // Points are read from the caller's arrays, a tile at a time.
      const Operation& operation = staged.program[value];
      if (operation.kind != OpKind::input || operation.rows == cloud_rows) in_memory[value] = true;
    }
    for (const ValueId step : stage.steps) {
      if (!is_search(staged.program[step]) && !is_lookup(staged.program[step])) continue;
      for (const ValueId operand : staged.program[step].operands) in_memory[operand] = true;
    }
    for (const ValueId value : stage.stores) {
      const Operation& operation = staged.program[value];
      if (operation.kind == OpKind::reduce || has_no_tiles(operation)) in_memory[value] = true;
    }
  }
  return in_memory;
}

Schedule make_schedule(const Program& program, const Stage& stage,
                       const std::vector<bool>& in_memory, const InstructionSet& set) {
  if (has_no_tiles(program[stage.stores[0]])) return {.whole = stage.stores[0]};
  Schedule schedule{.rows = stage.rows};
  for (const ValueId value : stage.loads) {
    if (!in_memory[value]) schedule.steps.push_back(make_step(program, value, set));
  }
  std::vector<bool> fused(program.size());
  for (const ValueId value : stage.steps) {
    if (fused[value]) continue;
    Step& step = schedule.steps.emplace_back(make_step(program, value, set));
    if (is_product(program[value]) && step.convolution.empty())
      fuse_epilogue(program, stage, step, fused);
    if (program[value].kind == OpKind::reduce) {
      step.pools = std::ranges::any_of(schedule.steps, [&](const Step& earlier) {
        return earlier.pools && earlier.result == step.reads[0];
      });
    }
    for (int output = 0; output < std::ssize(program.outputs); ++output) {
      if (program.outputs[output].value == step.result && contains(stage.stores, step.result)) {
        step.outputs.push_back(output);
      }
    }
  }
  drop_unread(stage, schedule.steps);
  place_tiles(program, stage, in_memory, schedule);
  for (const Step& step : schedule.steps) {
    schedule.scratch_size =
        std::max(schedule.scratch_size, schedule.operand_place +
                                            step.weights.scratch_size(schedule.tile_rows) +
                                            step.convolution.scratch_size(schedule.tile_rows));
  }
  return schedule;
}

}  // namespace pointmill::cpu
