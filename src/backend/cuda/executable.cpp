#include "backend/cuda/executable.h"

#include <algorithm>
#include <utility>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/runner.h"
#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/tuner.h"
#include "base/arithmetic.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill::cuda {
namespace {

LoadedKernel load(const Gpu& gpu, const Kernel& kernel, const std::string& cubin) {
  LoadedKernel loaded{load_module(gpu, cubin)};
  check(driver().function(&loaded.function, loaded.module.get(), "kernel"), "find a kernel");
  if (kernel.shared_bytes > 0) {
    check(driver().set_function_attribute(
              loaded.function, max_dynamic_shared_bytes,
              kernel.works_on_tiles() ? gpu.architecture.shared_bytes : kernel.shared_bytes),
          "give a kernel its shared memory");
  }
  // Kernels can overlap only if they split shared memory and L1 cache the same way.
  check(driver().set_function_attribute(loaded.function, shared_memory_percent, 100),
        "give a kernel its shared memory");
  const int groups = kernel.works_on_tiles() ? max_groups : 0;
  check(driver().occupancy(&loaded.resident_blocks, loaded.function,
                           kernel.threads + groups * group_threads,
                           kernel.shared_bytes + groups * kernel.group_shared_bytes),
        "query a kernel");
  return loaded;
}

void move_constants_to_device(GpuExecutable& executable) {
  const auto room = [](const Kernel& kernel) {
    return round_up(kernel.constants.size(), device_alignment);
  };
  std::vector<Kernel>& kernels = executable.code.kernels;
  std::size_t bytes = 0;
  for (const Kernel& kernel : kernels) bytes += room(kernel);
  executable.constants.reserve(bytes);
  const Resource stream = make_stream(executable.gpu);
  char* next = executable.constants.data();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    copy(next, kernels[i].constants.data(), kernels[i].constants.size(), stream.get());
    executable.loaded[i].constants = next;
    next += room(kernels[i]);
  }
  synchronize(stream.get());
  for (Kernel& kernel : kernels) std::string().swap(kernel.constants);
}

}  // namespace

GpuExecutable::GpuExecutable(const Gpu& own_gpu, Generated own_code, const CacheEntries& carried,
                             bool tuned)
    : gpu(own_gpu), code(std::move(own_code)), constants(gpu), loaded(code.kernels.size()) {
  std::vector<std::string> sources(code.kernels.size());
  std::ranges::transform(code.kernels, sources.begin(), &Kernel::source);
  const GpuScope scope(gpu);
  const std::vector<std::string> cubins =
      load_cubins(sources, gpu.architecture, carried, [&](std::size_t i, const std::string& cubin) {
        loaded[i] = load(gpu, code.kernels[i], cubin);
        cache[carried_name(sources[i], gpu.architecture)] = cubin;
      });
  move_constants_to_device(*this);
  // The launches on voxels follow from how many there are.
  if (tuned && !find_cells(code.staged.program)) {
    tune(*this, cubins, carried);
  } else {
    guess_shapes(*this);
  }
}

std::string GpuExecutable::hardware() const {
  return gpu.architecture.capability == 90 && !gpu.architecture.hopper ? gpu.name + ", mma.sync"
                                                                       : gpu.name;
}

double GpuExecutable::rated_speed() const {
  // Dense multiply-adds in a cycle of one multiprocessor, with FP32 sums.
  const int capability = gpu.architecture.capability;
  int each = 512;
  if (capability == 80 || capability == 87) each = 1024;
  if (capability == 90) each = 2048;
  if (capability / 10 == 10) each = 4096;
  const Precision precision = main_precision(code.staged.program, Precision::fp32);
  // GeForce cards halve their rate with FP32 sums, and integer sums escape that.
  if (is_8_bit(precision)) each *= each == 512 && precision == Precision::int8 ? 4 : 2;
  if (precision == Precision::tf32) each /= 2;
  if (precision == Precision::fp32) each = capability == 80 ? 64 : 128;
  return 1e3 * gpu.kilohertz * gpu.multiprocessors * each;
}

std::unique_ptr<Runner> GpuExecutable::make_runner() const {
  return std::make_unique<GpuRunner>(*this);
}

}  // namespace pointmill::cuda
