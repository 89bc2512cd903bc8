#include "backend/cuda/gpu_tensors.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/generate/search_kernels.h"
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
              release_on(gpu, [&] { driver().give_back(borrowed, stream); });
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

  void search(const SearchJob& job, void* stream) const override {
    const std::int64_t clouds = std::ssize(job.among.starts) - 1;
    const bool samples = job.search.kind == OpKind::farthest;
    const auto starts = upload_starts(job.among, stream);
    const auto query_starts = samples ? starts : upload_starts(job.queries, stream);
    const auto tree = borrow(tree_bytes(job.channels, job.among.rows(), clouds), stream);
    Launch arguments{.local = job.local};
    Batch batch{.clouds = static_cast<int>(clouds),
                .starts = static_cast<CloudStart*>(starts.get()),
                .query_starts = static_cast<CloudStart*>(query_starts.get())};
    std::array<const void*, 4> buffers{job.among.values, tree.get(), job.queries.values,
                                       job.indices};
    const auto run = [&](const Kernel& kernel, const Level& taken) {
      const std::int64_t blocks = count_blocks(kernel, taken.rows(), clouds);
      const int down = count_query_blocks(kernel, blocks, gpu_.multiprocessors);
      start(kernel.source, "kernel",
            {{static_cast<unsigned>(blocks), static_cast<unsigned>(down), 1},
             {static_cast<unsigned>(kernel.threads), 1, 1},
             static_cast<unsigned>(kernel.shared_bytes),
             stream},
            arguments, batch, buffers);
    };
    run(tree_kernel({job.channels}), job.among);
    run(search_kernel(job.search, {job.channels}, gpu_.architecture),
        samples ? job.among : job.queries);
  }

  void blend(const BlendJob& job, void* stream) const override {
    const SearchJob& nearest = job.nearest;
    const std::array<const void*, 5> buffers{nearest.among.values, nearest.queries.values,
                                             nearest.indices, job.x, job.results};
    launch(blend_kernel_source(nearest.channels), "blend", nearest.queries.rows() * job.channels,
           stream, Batch{static_cast<int>(nearest.among.rows())}, buffers, nearest.queries.rows(),
           job.channels);
  }

 private:
  std::shared_ptr<void> upload_starts(const Level& level, void* stream) const {
    std::vector<CloudStart> starts;
    starts.reserve(level.starts.size());
    for (const std::int64_t row : level.starts) starts.push_back({static_cast<int>(row), 0});
    std::shared_ptr<void> resident = borrow(starts.size() * sizeof(CloudStart), stream);
    transfer(resident.get(), starts.data(), starts.size() * sizeof(CloudStart), stream);
    return resident;
  }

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
    const auto blocks = static_cast<unsigned>(divide_up(threads, tensor_threads));
    start(source, name, {{blocks, 1, 1}, {tensor_threads, 1, 1}, 0, stream}, arguments...);
  }

  template <typename... Arguments>
  void start(const std::string& source, const char* name, const LaunchConfig& config,
             const Arguments&... arguments) const {
    if (config.grid[0] == 0) return;
    const GpuScope scope(gpu_);
    Handle kernel = function(source, name);
    if (config.shared_bytes > 0) {
      check(driver().set_function_attribute(kernel, max_dynamic_shared_bytes,
                                            static_cast<int>(config.shared_bytes)),
            "give a kernel its shared memory");
    }
    std::array parameters{const_cast<void*>(static_cast<const void*>(&arguments))...};
    check(driver().launch(&config, kernel, parameters.data(), nullptr), "launch a kernel");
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

std::string blend_kernel_source(int coordinates) {
  return fmt::format(
      "#include \"stage.cuh\"\n"
      "using namespace pointmill::cuda;\n"
      "extern \"C\" __global__ void blend(Batch batch, Buffers<5> buffers, long long rows,\n"
      "                                 long long channels) {{\n"
      "  blend_rows<{}>(batch, buffers, rows, channels);\n"
      "}}\n",
      coordinates);
}

std::unique_ptr<TensorDevice> tensor_device(int index, const CacheEntries* carried) {
  return std::make_unique<GpuTensors>(index, carried);
}

}  // namespace pointmill::cuda
