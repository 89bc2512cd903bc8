#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/program.h"

namespace pointmill::cuda {

/// `point_tiles` also work on samples and neighbours. A `search` may also be one that makes a tree.
/// The blocks of a `team` wait for each other.
enum class KernelKind {
  plan_batch,
  point_tiles,
  cloud_tiles,
  cloud_linear,
  finish_sums,
  search,
  team,
  taps,
  attention
};

/// A value in device memory.
struct Binding {
  ValueId value;
  enum Form {
    itself,
    partial_sums,  ///< The rows of a sum pool before finish_sums.
    tree,          ///< What searches among its rows read.
    packed,        ///< A product's input, as its operand.
    scratch,       ///< What sorting along a curve needs.
  } form = itself;
  static constexpr int forms = 5;
  bool operator==(const Binding&) const = default;
};

/// One launch of a call. The source holds neither weights nor names, only shapes and offsets.
struct Kernel {
  KernelKind kind;
  std::string source;
  std::string constants;
  std::vector<Binding> buffers;
  RowSetId rows = point_rows;  ///< What its tiles, or its blocks, take.
  int block_rows = 0;          ///< Or a group's, if not a tile's; 0 stands for a whole cloud.
  int stage = -1;              ///< The stage that it serves, if any.
  int threads = 0;             ///< Besides the groups that work on tiles.
  bool streams = false;        ///< Whether weights pass through a ring.
  int channel_blocks = 1;      ///< How many blocks can share out its channels.
  int shared_bytes = 0;        ///< Dynamic shared memory for the block,
  int group_shared_bytes = 0;  ///< and for each of its groups.
  int pooled_chunks = 0;       ///< A pooled product's channels, in chunks of 64.
  int turns = 0;  ///< The neighbours that a tile of points takes one by one. Blocks can share them.
  int query_blocks = 1;           ///< How many blocks can share the queries of one. A power of 2.
  std::optional<ValueId> handed;  ///< What a per-cloud linear can poll for. It must start as 0.
  int column_blocks = 1;  ///< On voxels, so many blocks each make some channels of the same rows.
  RowSetId level = point_rows;  ///< Whose starts its Batch has.
  int first_layer = 0;
  int jobs = 1;            ///< How many curves, or taps, it makes.
  int live_registers = 0;  ///< The most that its values take at once.

  bool works_on_tiles() const {
    return kind == KernelKind::point_tiles || kind == KernelKind::cloud_tiles;
  }
};

}  // namespace pointmill::cuda
