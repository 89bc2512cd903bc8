#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "pointmill/options.h"
#include "program/stages.h"

namespace pointmill::cpu {

/// Lowers the program and cuts it into the stages that `compile` runs.
StagedProgram plan(const Program& program);

/// The precisions that this CPU has instructions for, widest first.
std::vector<Precision> precisions();
/// INT8 runs fastest here if weights 2i and 2i + 1 of each row add up to within this of 0. Nothing
/// if it makes no difference. Other weights give their exact sums too.
std::optional<int> fastest_pair_bound();
/// Throws the error that `compile` gives for a product in a precision that does not run here.
void require_precision(Precision precision);

/// Each linear runs in its own precision, or in FP32 if it has none. Transforms are always FP32.
std::unique_ptr<Executable> compile(StagedProgram staged, int threads);

}  // namespace pointmill::cpu
