#pragma once

#include <functional>
#include <vector>

#include "program/program.h"

namespace pointmill {

/// One kernel: a graph on one row set, from its loads to its stores and reductions.
struct Stage {
  RowSetId rows = point_rows;
  /// Read from memory. The operands of broadcasts and the matrices of transforms are on the parent
  /// rows, and those of searches and lookups on any; the rest are on `rows`.
  std::vector<ValueId> loads;
  /// Computed here, in order. A reduce is a step of the stage whose rows it reduces. A search or an
  /// attention is a stage by itself.
  std::vector<ValueId> steps;
  /// The steps that are written to memory. Every reduce is one.
  std::vector<ValueId> stores;
};

/// What a back end can fuse.
struct StageRules {
  /// A value that an earlier stage computed is computed again if that takes no more multiply-adds
  /// than this for each of its channels. Otherwise it is stored and loaded.
  int recompute_limit = 0;
  /// Whether `user` has to read `operand` from memory.
  std::function<bool(ValueId user, ValueId operand)> must_load = [](ValueId, ValueId) {
    return false;
  };
  /// Whether a stored value cannot share its stage with others.
  std::function<bool(ValueId value)> stands_alone = [](ValueId) { return false; };
};

/// A lowered program, cut into stages in the order in which they run.
struct StagedProgram {
  Program program;
  std::vector<Stage> stages;
};

/// `program` must be lowered.
std::vector<Stage> plan_stages(const Program& program, const StageRules& rules);

}  // namespace pointmill
