#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/cuda/runtime/cache.h"
#include "pointmill/options.h"
#include "program/stages.h"

namespace pointmill::cuda {

/// Throws, with the reason, unless there is a driver, a card that is new enough, and NVRTC.
void require_usable(int device);

/// Those that the card has instructions for, widest first.
std::vector<Precision> precisions(int device);

// The programs below are planned: every product has its precision.

/// The stages that `compile` would run. Without such a card, those for an H100.
StagedProgram plan(const Program& program, int device);

/// Fills the cache with the kernels of all of them, in parallel.
void precompile(std::span<const Program> programs, int device);

/// It needs NVRTC only for the kernels that are not `carried`.
std::unique_ptr<Executable> compile(const Program& program, int device,
                                    const CacheEntries& carried = {}, bool tuned = true);

}  // namespace pointmill::cuda
