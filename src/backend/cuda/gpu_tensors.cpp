#include "backend/cuda/gpu_tensors.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/runtime/gpu.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "formats/scalar.h"

namespace pointmill::cuda {
namespace {

constexpr long long tensor_threads = 256;

/// What a card keeps until the process ends.
struct TensorState {
  std::mutex mutex;
  std::map<std::string, Resource> modules;  ///< By source.
  Handle pool = nullptr;
};

TensorState& tensor_state(int index) {
  static std::mutex mutex;
  static auto& states = *new std::map<int, TensorState>;
  const std::lock_guard lock(mutex);
  return states[index];
}

// The device's default pool is the application's, and by default gives all back at each wait.
Handle make_pool(int index) {
  constexpr int pinned = 1;
  constexpr int on_a_device = 1;
  constexpr int release_threshold = 4;
  const PoolProperties properties{pinned, 0, on_a_device, index};
  Handle pool = nullptr;
  check(driver().create_pool(&pool, &properties), "create a pool of GPU memory");
  std::uint64_t kept_bytes = 64 << 20;
  check(driver().set_pool_attribute(pool, release_threshold, &kept_bytes),
        "create a pool of GPU memory");
  return pool;
}

class GpuTensors final : public TensorDevice {
 public:
  GpuTensors(int index, const CacheEntries* carried)
      : index_(index), gpu_(open_gpu(index)), carried_(carried), state_(tensor_state(index)) {}

  std::shared_ptr<void> allocate(std::size_t bytes) const override {
    const GpuScope scope(gpu_);
    const auto memory = std::make_shared<DeviceMemory>(gpu_);
    memory->reserve(bytes);
    return {memory, memory->data()};
  }

  std::shared_ptr<void> borrow(std::size_t bytes, void* stream) const override {
    if (bytes == 0) return nullptr;
    const GpuScope scope(gpu_);
    const std::lock_guard lock(state_.mutex);
    if (state_.pool == nullptr) state_.pool = make_pool(index_);
    Handle memory = nullptr;
    check(driver().borrow(&memory, bytes, state_.pool, stream), "allocate memory on the GPU");
    return {memory, [&gpu = gpu_, stream](Handle borrowed) {
              if (driver().push_context(gpu.context) != 0) return;
              driver().give_back(borrowed, stream);
              driver().pop_context(nullptr);
            }};
  }

  void transfer(void* to, const void* from, std::size_t bytes, void* stream) const override {
    const GpuScope scope(gpu_);
    cuda::copy(to, from, bytes, stream);
  }

  void wait(void* stream) const override {
    const GpuScope scope(gpu_);
    synchronize(stream);
  }

  void copy(const StridedCopy& copy, void* stream) const override {
    const long long resident = 8 * tensor_threads * gpu_.multiprocessors;
    launch(copy_kernels_source, "copy_tensor", std::min(copy.count, 4 * resident), stream, copy);
  }

  void count_up(std::int64_t* offset, std::int64_t clouds, std::int64_t size,
                void* stream) const override {
    launch(copy_kernels_source, "count_up", clouds, stream, offset, clouds, size);
  }

  void reduce(const SegmentJob& job, void* stream) const override {
    const auto size = static_cast<long long>(size_of(job.type));
    const auto steps = reinterpret_cast<std::uintptr_t>(job.levels[0]) | job.row_bytes |
                       reinterpret_cast<std::uintptr_t>(job.results) | job.channels * size;
    const int width = steps % 16 == 0 ? static_cast<int>(16 / size) : 1;
    const std::string source = segment_kernel_source(job.type, job.combining, width);
    for (int level = 1; level <= job.top_level + 1; ++level) {
      const long long rows = level <= job.top_level ? job.rows / block_span(level) : job.segments;
      launch(source, "reduce", rows * (job.channels / width), stream, job, level);
    }
  }

 private:
  Handle function(const std::string& source, const char* name) const {
    const std::lock_guard lock(state_.mutex);
    Resource& module = state_.modules[source];
    if (!module) {
      load_cubins({source}, gpu_.architecture, carried_ != nullptr ? *carried_ : CacheEntries(),
                  [&](std::size_t /*index*/, const std::string& cubin) {
                    module = load_module(gpu_, cubin);
                  });
    }
    Handle found = nullptr;
    check(driver().function(&found, module.get(), name), "find a kernel");
    return found;
  }

  template <typename... Arguments>
  void launch(const std::string& source, const char* name, long long threads, void* stream,
              const Arguments&... arguments) const {
    if (threads == 0) return;
    const GpuScope scope(gpu_);
    const auto blocks = static_cast<unsigned>(divide_up(threads, tensor_threads));
    const LaunchConfig config{{blocks, 1, 1}, {tensor_threads, 1, 1}, 0, stream};
    std::array parameters{const_cast<void*>(static_cast<const void*>(&arguments))...};
    check(driver().launch(&config, function(source, name), parameters.data(), nullptr),
          "launch a kernel");
  }

  int index_;
  const Gpu& gpu_;
  const CacheEntries* carried_;
  TensorState& state_;
};

}  // namespace

std::string segment_kernel_source(Scalar type, Combining combining, int width) {
  return fmt::format(
      "#include \"segments.cuh\"\n"
      "using namespace pointmill;\n"
      "extern \"C\" __global__ void reduce(const __grid_constant__ SegmentJob job, int level) {{\n"
      "  cuda::reduce_level<Combining({}), {}, {}>(job, level);\n"
      "}}\n",
      static_cast<int>(combining),
      type == Scalar::float32 ? "float" : (type == Scalar::float64 ? "double" : "long long"),
      width);
}

std::unique_ptr<TensorDevice> tensor_device(int index, const CacheEntries* carried) {
  return std::make_unique<GpuTensors>(index, carried);
}

}  // namespace pointmill::cuda
