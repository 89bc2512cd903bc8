#pragma once

#include <string>
#include <vector>

#include "backend/cuda/generate/target.h"

namespace pointmill::cuda {

/// 13000 for 13.0, as the driver counts. Throws if the machine has no NVRTC.
int compiler_version();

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

}  // namespace pointmill::cuda
