#include "backend/cuda/cuda.h"

#include <ranges>
#include <set>

#include "backend/cuda/executable.h"
#include "backend/cuda/runtime/compiler.h"
#include "base/fail.h"
#include "base/thread_pool.h"

namespace pointmill::cuda {

void require_usable(int device) {
  require_compiler_for(open_gpu(device).architecture);
  if (const int compiler = compiler_version() / 1000; compiler > driver_version() / 1000) {
    fail(
        "NVRTC {} is newer than the NVIDIA driver; update that, or name an older NVRTC in "
        "POINTMILL_NVRTC",
        compiler);
  }
}

std::vector<Precision> precisions(int device) { return precisions(open_gpu(device).architecture); }

StagedProgram plan(const Program& program, int device) {
  Architecture architecture;
  try {
    architecture = open_gpu(device).architecture;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The default stands.
  }
  return generate(program, architecture).staged;
}

void precompile(std::span<const Program> programs, int device) {
  const Architecture& architecture = open_gpu(device).architecture;
  std::vector<std::vector<Kernel>> kernels(programs.size());
  ThreadPool(0).for_each(std::ssize(programs), [&](std::int64_t i, int /*thread*/) {
    kernels[i] = generate(programs[i], architecture).kernels;
    for (Kernel& kernel : kernels[i]) std::string().swap(kernel.constants);
  });
  std::set<std::string> sources;
  for (const Kernel& kernel : kernels | std::views::join) sources.insert(kernel.source);
  cubins_for({sources.begin(), sources.end()}, architecture);
}

std::unique_ptr<Executable> compile(const Program& program, int device, const CacheEntries& carried,
                                    bool tuned) {
  // An engine file may do without a compiler.
  if (carried.empty()) require_usable(device);
  const Gpu& gpu = open_gpu(device);
  return std::make_unique<GpuExecutable>(gpu, generate(program, gpu.architecture), carried, tuned);
}

}  // namespace pointmill::cuda
