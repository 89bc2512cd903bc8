#include "backend/cuda/carried.h"

#include <set>

#include "backend/cuda/executable.h"
#include "backend/cuda/gpu_tensors.h"
#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/scan_kernels.h"
#include "pointmill/error.h"

namespace pointmill::cuda {

CacheEntries cubins_to_carry(std::span<const Program> programs, const Architecture& architecture,
                             const CacheEntries& known) {
  std::set<std::string> distinct{scan_kernels_source, copy_kernels_source};
  for (const Program& program : programs) {
    try {
      const Generated code = generate(program, architecture);
      for (const Kernel& kernel : code.kernels) distinct.insert(kernel.source);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A fallback that does not fit this card says so when it is needed.
    }
  }
  const std::vector<std::string> sources(distinct.begin(), distinct.end());
  CacheEntries entries;
  try {
    load_cubins(sources, architecture, known, [&](std::size_t i, const std::string& cubin) {
      entries[carried_name(sources[i], architecture)] = cubin;
    });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Without NVRTC, the known ones are all there is.
  }
  return entries;
}

CacheEntries entries_to_carry(std::span<const Program> programs, const Executable& executable,
                              const CacheEntries& known) {
  const auto& own = dynamic_cast<const GpuExecutable&>(executable);
  CacheEntries entries = own.cache;
  CacheEntries all = own.cache;
  all.insert(known.begin(), known.end());
  entries.merge(cubins_to_carry(programs, own.gpu.architecture, all));
  return entries;
}

}  // namespace pointmill::cuda
