#pragma once

#include <string>
#include <vector>

#include "backend/cuda/executable.h"

namespace pointmill::cuda {

/// Sets each kernel's LaunchChoice for few tiles and for many: from the cache, or else by timing
/// whole calls on this card. A choice changes the time of a call, never its result.
void tune(GpuExecutable& executable, const std::vector<std::string>& cubins,
          const CacheEntries& carried);

/// The same by a rule, with no timing and no cache.
void guess_shapes(GpuExecutable& executable);

}  // namespace pointmill::cuda
