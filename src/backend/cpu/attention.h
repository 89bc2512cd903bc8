#pragma once

#include "backend/cpu/grid.h"
#include "backend/cpu/instruction_set.h"

namespace pointmill::cpu {

struct AttentionJob {
  const Operation& attention;
  Matrix x;
  Matrix order;
  const Grid& grid;
  Matrix y;
};

/// Always in FP32. A thread holds the scores of a few queries at a time.
void run_attention(const AttentionJob& job, const InstructionSet& set, ThreadPool& pool);

}  // namespace pointmill::cpu
