#include "backend/cuda/runtime/gpu.h"

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

#include "base/fail.h"

namespace pointmill::cuda {
namespace {

enum Attribute {
  clock_rate = 13,
  multiprocessor_count = 16,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_for_a_block = 97,
};

bool portable_path_forced() {
  const char* chosen = std::getenv("POINTMILL_CUDA_ISA");
  const std::string_view name = chosen != nullptr ? chosen : "";
  if (!name.empty() && name != "mma") fail("POINTMILL_CUDA_ISA is '{}'; unset it or say mma", name);
  return name == "mma";
}

void pop_context() {
  Handle popped = nullptr;
  driver().pop_context(&popped);
}

Gpu describe(int index) {
  if (const int version = driver_version(); version < 12000) {
    fail("the NVIDIA driver is for CUDA {}.{}; update it to release 525 or later, or use the CPU",
         version / 1000, version % 1000 / 10);
  }
  check(driver().initialize(0), "start the NVIDIA driver");
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  if (index < 0 || index >= count) fail("there is no GPU {}; this machine has {}", index, count);
  int device = 0;
  check(driver().device(&device, index), "open the GPU");
  const auto attribute = [&](Attribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, device), "query the GPU");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, device), "query the GPU");
  const int capability = attribute(capability_major) * 10 + attribute(capability_minor);
  if (capability < 80) {
    fail("the {} is sm_{}; use a GPU of sm_80 or later, or the CPU", name.data(), capability);
  }
  Gpu gpu{name.data(),
          {capability, attribute(shared_bytes_for_a_block),
           !portable_path_forced() && capability == 90},
          attribute(multiprocessor_count),
          attribute(clock_rate)};
  check(driver().retain_context(&gpu.context, device), "open the GPU");
  return gpu;
}

}  // namespace

const Gpu& open_gpu(int index) {
  static std::mutex mutex;
  // Never destroyed, like the driver.
  static auto& opened = *new std::map<int, Gpu>;
  const std::lock_guard lock(mutex);
  if (!opened.contains(index)) opened.emplace(index, describe(index));
  return opened.at(index);
}

GpuScope::GpuScope(const Gpu& gpu) { check(driver().push_context(gpu.context), "select the GPU"); }

GpuScope::~GpuScope() { pop_context(); }

void release_on(const Gpu& gpu, const std::function<void()>& release) noexcept {
  if (driver().push_context(gpu.context) != 0) return;
  // Freeing would otherwise spoil a graph that the application is capturing.
  constexpr int relaxed = 2;
  int mode = relaxed;
  driver().exchange_capture_mode(&mode);
  release();
  driver().exchange_capture_mode(&mode);
  pop_context();
}

void Release::operator()(Handle handle) const {
  release_on(*gpu, [&] { destroy(handle); });
}

Resource make_stream(const Gpu& gpu) {
  constexpr unsigned non_blocking = 1;
  Handle stream = nullptr;
  check(driver().create_stream(&stream, non_blocking), "create a stream");
  return {stream, {&gpu, driver().destroy_stream}};
}

Resource load_module(const Gpu& gpu, const std::string& cubin) {
  Handle module = nullptr;
  check(driver().load_module(&module, cubin.data()), "load a kernel");
  return {module, {&gpu, driver().unload_module}};
}

Resource capture(const Gpu& gpu, Handle stream, const std::function<void()>& enqueue) {
  constexpr int this_thread_only = 1;
  check(driver().begin_capture(stream, this_thread_only), "capture a graph");
  Handle graph = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (driver().end_capture(stream, &graph) == 0) driver().destroy_graph(graph);
    throw;
  }
  check(driver().end_capture(stream, &graph), "capture a graph");
  const Resource description(graph, {&gpu, driver().destroy_graph});
  Handle instance = nullptr;
  check(driver().instantiate(&instance, graph, 0), "instantiate a graph");
  return {instance, {&gpu, driver().destroy_instance}};
}

std::vector<double> time_graph(const Gpu& gpu, Handle graph, Handle stream, int samples,
                               int burst) {
  std::vector<Resource> events;
  for (int i = 0; i <= samples; ++i) {
    Handle event = nullptr;
    check(driver().create_event(&event, 0), "create an event");
    events.emplace_back(event, Release{&gpu, driver().destroy_event});
  }
  for (const Resource& event : events) {
    for (int i = 0; i < burst; ++i) check(driver().launch_graph(graph, stream), "launch a graph");
    check(driver().record_event(event.get(), stream), "record an event");
  }
  synchronize(stream);
  std::vector<double> microseconds(samples);
  for (int i = 0; i < samples; ++i) {
    float elapsed = 0;
    check(driver().elapsed_milliseconds(&elapsed, events[i].get(), events[i + 1].get()),
          "read an event");
    microseconds[i] = elapsed * 1000.0 / burst;
  }
  return microseconds;
}

void DeviceMemory::reserve(std::size_t bytes) {
  if (bytes <= size_) return;
  memory_.reset();
  size_ = 0;
  Handle memory = nullptr;
  check(driver().allocate(&memory, bytes),
        fmt::format("allocate {} MB on the GPU", bytes >> 20).c_str());
  memory_ = Resource(memory, {gpu_, driver().free});
  size_ = bytes;
}

char* DeviceMemory::upload(const void* source, std::size_t bytes, Handle stream) {
  reserve(bytes);
  copy(data(), source, bytes, stream);
  return data();
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(driver().memory_info(&free, &total), "query the GPU");
  return free;
}

void copy(void* to, const void* from, std::size_t bytes, Handle stream) {
  if (bytes > 0) check(driver().copy(to, from, bytes, stream), "copy to or from the GPU");
}

void clear(void* memory, std::size_t bytes, Handle stream) {
  check(driver().fill(memory, 0, bytes, stream), "clear memory on the GPU");
}

void synchronize(Handle stream) { check(driver().synchronize(stream), "finish work on the GPU"); }

}  // namespace pointmill::cuda
