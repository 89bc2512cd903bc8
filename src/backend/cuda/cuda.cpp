#include "backend/cuda/cuda.h"

#include "backend/cuda/executable.h"
#include "backend/cuda/runtime/compiler.h"
#include "pointmill/error.h"

namespace pointmill::cuda {

void require_usable(int device) {
  open_gpu(device);
  compiler_version();
}

StagedProgram plan(const Program& program, Precision precision, int device) {
  Target target{{}, precision};
  try {
    target.architecture = open_gpu(device).architecture;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The default stands.
  }
  return generate(program, target).staged;
}

std::unique_ptr<Executable> compile(const Program& program, Precision precision, int device) {
  const Gpu& gpu = open_gpu(device);
  return std::make_unique<GpuExecutable>(gpu, generate(program, {gpu.architecture, precision}));
}

}  // namespace pointmill::cuda
