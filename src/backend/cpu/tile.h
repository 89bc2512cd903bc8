#pragma once

#include <functional>
#include <vector>

#include "backend/cpu/pooling.h"
#include "backend/cpu/schedule.h"

namespace pointmill::cpu {

/// What stages leave for later ones. Both are indexed by value.
struct Workspace {
  std::vector<float*> values;
  std::vector<Pooling> poolings;

  Matrix matrix(const Program& program, ValueId value) const {
    return {values[value], padded(program[value].channels), program[value].channels};
  }
};

/// One stage on one group of clouds.
struct StageRun {
  const Program& program;
  const Schedule& schedule;
  const InstructionSet& set;
  const Call& call;
  const Group& group;
  const Tasks& tasks;
  const Workspace& workspace;
  /// Takes a layer whose input left its range, and the cloud of the call in which it did.
  const std::function<void(ValueId, std::int64_t)>& note_overflow;
};

/// Runs all steps on each of the task's tiles in turn. With a `pool`, its threads share the
/// products.
void run_task(const StageRun& run, std::int64_t task, float* scratch, ThreadPool* pool);

/// Copies rows of one of the call's inputs into padded ones.
void load_input(const Program& program, const Call& call, ValueId input, Range rows, Matrix y);

}  // namespace pointmill::cpu
