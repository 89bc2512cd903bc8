#pragma once

#include <vector>

#include "backend/cpu/tile.h"
#include "backend/lifetimes.h"

namespace pointmill::cpu {

/// The values in memory, and the stages that need them. A grid keeps its own.
class MemoryLayout {
 public:
  MemoryLayout(const StagedProgram& staged, const std::vector<bool>& in_memory)
      : program_(staged.program) {
    std::vector<int> last(program_.size());
    for (int stage = 0; stage < std::ssize(staged.stages); ++stage) {
      for (const ValueId value : staged.stages[stage].stores) last[value] = stage;
      for (const ValueId value : staged.stages[stage].loads) last[value] = stage;
    }
    const auto add = [&](const std::vector<ValueId>& values, int stage) {
      for (const ValueId value : values) {
        if (!in_memory[value] || program_[value].kind == OpKind::voxels) continue;
        values_.push_back(value);
        lifetimes_.push_back({stage, last[value]});
      }
    };
    add(program_.inputs, 0);
    for (int stage = 0; stage < std::ssize(staged.stages); ++stage)
      add(staged.stages[stage].stores, stage);
    scratch_.resize(values_.size());
  }

  /// Returns how many floats they take.
  std::int64_t arrange(const auto& count_rows) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const Operation& value = program_[values_[i]];
      constexpr std::int64_t most = std::int64_t{1} << 44;
      const std::int64_t rows = count_rows(value.rows);
      if (rows > most / padded(value.channels)) {
        fail("no memory can hold {} points; use a smaller batch", count_rows(point_rows));
      }
      // A product reads a vector past the end of a matrix, where no other thread may be writing.
      lifetimes_[i].size = rows * padded(value.channels) + row_alignment;
    }
    return place_by_lifetime(lifetimes_, scratch_);
  }

  void point_into(float* memory, Workspace& workspace) const {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      workspace.values[values_[i]] = memory + lifetimes_[i].start;
    }
  }

 private:
  const Program& program_;
  std::vector<ValueId> values_;
  std::vector<Lifetime> lifetimes_;
  std::vector<Lifetime*> scratch_;
};

}  // namespace pointmill::cpu
