#pragma once

// What an engine file carries, so that this kind of GPU runs it with the driver alone.

#include <span>

#include "backend/backend.h"
#include "backend/cuda/generate/target.h"
#include "backend/cuda/runtime/cache.h"
#include "program/program.h"

namespace pointmill::cuda {

/// The cubins of planned programs, and of scans and copies: from `known`, or else compiled. It
/// needs no GPU. What cannot be generated or compiled here is left out, since all this is only a
/// cache.
CacheEntries cubins_to_carry(std::span<const Program> programs, const Architecture& architecture,
                             const CacheEntries& known);

/// The same for the card of an executable from `compile`, and its launch shapes.
CacheEntries entries_to_carry(std::span<const Program> programs, const Executable& executable,
                              const CacheEntries& known);

}  // namespace pointmill::cuda
