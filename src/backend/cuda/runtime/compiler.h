#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/cuda/generate/target.h"
#include "backend/cuda/runtime/cache.h"

namespace pointmill::cuda {

/// 13000 for 13.0, as the driver counts. Throws if the machine has no NVRTC.
int compiler_version();
/// Throws unless there is an NVRTC that knows such a card.
void require_compiler_for(const Architecture& architecture);

struct Compiled {
  std::string cubin;
  std::string ptx;
  std::string log;  ///< Holds the assembler's count of registers and spills.
};

/// Needs NVRTC, but no GPU.
Compiled compile_source(const std::string& source, const Architecture& architecture);

/// The cubin of each source, from the cache or else compiled, in parallel.
std::vector<std::string> cubins_for(const std::vector<std::string>& sources,
                                    const Architecture& architecture);

/// What an engine file calls the cubin of a source. It needs no NVRTC, and is the same for any.
std::string carried_name(const std::string& source, const Architecture& architecture);

/// Calls `load` with the cubin of each source, and returns them. One that is `carried` needs no
/// NVRTC. If `load` throws for it, as an older driver makes it do, the source is compiled instead.
std::vector<std::string> load_cubins(
    const std::vector<std::string>& sources, const Architecture& architecture,
    const CacheEntries& carried,
    const std::function<void(std::size_t index, const std::string& cubin)>& load);

}  // namespace pointmill::cuda
