#pragma once

#include <vector>

#include "backend/cpu/convolution.h"
#include "program/stages.h"

namespace pointmill::cpu {

constexpr ValueId no_value = -1;

/// Channels that a select copies in one piece.
struct ChannelRun {
  ValueId source;
  int source_channel;
  int channel;
  int count;
};

/// One pass over a tile: an operation, and for a product those that its epilogue does too.
struct Step {
  ValueId operation = no_value;
  ValueId result = no_value;     ///< The last of the fused operations.
  std::vector<ValueId> reads;    ///< The operation's operands.
  std::vector<int> outputs;      ///< The program's outputs that the result is.
  PackedWeights weights;         ///< linear
  Convolution convolution;       ///< In their place. It reads what its window would.
  Buffer<float> scale;           ///< affine
  Buffer<float> bias;            ///< affine, constant and products
  std::vector<ChannelRun> runs;  ///< select
  ValueId cloud_bias = no_value;
  bool relu = false;
  /// A product leaves, and the reduce after it reads, one row of maxima for each cloud in the tile.
  bool pools = false;
};

/// How a stage runs on one tile of rows.
struct Schedule {
  static constexpr std::int64_t in_memory = -1;

  RowSetId rows = point_rows;
  ValueId whole = no_value;  ///< A search or an attention, which has no tiles.
  int tile_rows = 0;
  std::vector<Step> steps;
  /// For each value, where its tile starts in a thread's scratch space, or `in_memory`.
  std::vector<std::int64_t> places;
  std::int64_t operand_place = 0;  ///< Where products put their rounded operands.
  std::int64_t scratch_size = 0;
};

/// For each value, whether it has a matrix in the workspace: stages pass it to each other.
std::vector<bool> values_in_memory(const StagedProgram& staged);

Schedule make_schedule(const Program& program, const Stage& stage,
                       const std::vector<bool>& in_memory, const InstructionSet& set);

}  // namespace pointmill::cpu
