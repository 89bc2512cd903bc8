#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/generate/target.h"
#include "backend/cuda/runtime/driver.h"

namespace pointmill::cuda {

/// A card and its primary context, which is the one that the CUDA runtime and PyTorch use too.
struct Gpu {
  std::string name;
  Architecture architecture;
  int multiprocessors = 0;
  int kilohertz = 0;  ///< The highest clock.
  Handle context = nullptr;
};

/// Throws, with the reason, if the card cannot be used. It stays open until the process ends.
const Gpu& open_gpu(int index);

/// Makes a card current for this thread, as every driver call needs.
class GpuScope {
 public:
  explicit GpuScope(const Gpu& gpu);
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope();
};

/// Calls `release` with the card current. It does nothing if the card is lost.
void release_on(const Gpu& gpu, const std::function<void()>& release) noexcept;

struct Release {
  const Gpu* gpu = nullptr;
  int (*destroy)(Handle) = nullptr;
  void operator()(Handle handle) const;
};

/// Owns something that the driver made. The functions below need a GpuScope; releasing does not.
using Resource = std::unique_ptr<void, Release>;

Resource make_stream(const Gpu& gpu);
Resource load_module(const Gpu& gpu, const std::string& cubin);
/// What `enqueue` puts on the stream, as a graph that is ready to launch.
Resource capture(const Gpu& gpu, Handle stream, const std::function<void()>& enqueue);

/// Microseconds for a launch of a graph. Each sample is the mean of `burst` launches between two
/// events. An event takes over 2 microseconds itself, which a long burst makes negligible.
std::vector<double> time_graph(const Gpu& gpu, Handle graph, Handle stream, int samples, int burst);

/// Of the driver's allocations, and of the parts that they are cut into.
constexpr std::size_t device_alignment = 256;

/// Device memory that only grows.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Gpu& gpu) : gpu_(&gpu) {}

  /// The contents are lost if it has to grow.
  void reserve(std::size_t bytes);
  /// Starts a copy to the device, after making room for it.
  char* upload(const void* source, std::size_t bytes, Handle stream);
  char* data() const { return static_cast<char*>(memory_.get()); }

 private:
  const Gpu* gpu_;
  Resource memory_;
  std::size_t size_ = 0;
};

std::size_t free_bytes();

/// Starts a copy in any direction.
void copy(void* to, const void* from, std::size_t bytes, Handle stream);
/// Starts to fill device memory with zeros.
void clear(void* memory, std::size_t bytes, Handle stream);
void synchronize(Handle stream);

}  // namespace pointmill::cuda
