#include "backend/cpu/host_tensors.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/large_vector.h"
#include "base/thread_pool.h"

namespace pointmill::cpu {
namespace {

class HostTensors final : public TensorDevice {
 public:
  std::shared_ptr<void> allocate(std::size_t bytes) const override {
    // DLPack asks for this much.
    static constexpr std::align_val_t alignment{256};
    std::shared_ptr<void> memory(operator new(bytes, alignment),
                                 [](void* room) { operator delete(room, alignment); });
    prefer_huge_pages(memory.get(), bytes);
    return memory;
  }
  std::shared_ptr<void> borrow(std::size_t bytes, void* /*stream*/) const override {
    return allocate(bytes);
  }
  void transfer(void* to, const void* from, std::size_t bytes, void* /*stream*/) const override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void wait(void* /*stream*/) const override {}

  void copy(const StridedCopy& copy, void* /*stream*/) const override { copy_strided(copy); }
  void count_up(std::int64_t* offset, std::int64_t clouds, std::int64_t size,
                void* /*stream*/) const override {
    for (std::int64_t cloud = 0; cloud < clouds; ++cloud) offset[cloud] = (cloud + 1) * size;
  }
  void reduce(const SegmentJob& job, void* /*stream*/) const override { reduce_segments(job); }
};

}  // namespace

std::unique_ptr<TensorDevice> tensor_device() { return std::make_unique<HostTensors>(); }

int threads_to_move(std::int64_t bytes) {
  const std::int64_t shares = bytes >> 22;
  return shares < 2 ? 1 : static_cast<int>(std::min<std::int64_t>(shares, available_threads()));
}

}  // namespace pointmill::cpu
