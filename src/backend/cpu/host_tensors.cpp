#include "backend/cpu/host_tensors.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/search.h"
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

  void search(const SearchJob& job, void* /*stream*/) const override {
    // Starting threads takes as long as a few hundred queries.
    ThreadPool pool(job.among.rows() < 1024 ||
                            (job.queries.starts.empty() && job.among.starts.size() <= 2)
                        ? 1
                        : 0);
    run_search(job, *choose_instruction_set({}).rows, pool);
  }

  void blend(const BlendJob& job, void* /*stream*/) const override {
    const RowKernels& kernels = *choose_instruction_set({}).rows;
    for (std::int64_t query = 0; query < job.nearest.queries.rows(); ++query) {
      const SearchJob& nearest = job.nearest;
      kernels.blend(blend_at(nearest.queries.row(query),
                             nearest.indices + query * nearest.index_stride, nearest.among.values,
                             nearest.among.stride, nearest.channels, nearest.among.rows()),
                    job.x, job.channels, job.channels, job.results + query * job.channels);
    }
  }
};

}  // namespace

std::unique_ptr<TensorDevice> tensor_device() { return std::make_unique<HostTensors>(); }

int threads_to_move(std::int64_t bytes) {
  const std::int64_t shares = bytes >> 22;
  return shares < 2 ? 1 : static_cast<int>(std::min<std::int64_t>(shares, available_threads()));
}

}  // namespace pointmill::cpu
