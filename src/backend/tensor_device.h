#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backend/search_job.h"
#include "backend/segment_tree.h"
#include "backend/strided_copy.h"

namespace pointmill {

/// What a device does with tensors, apart from any model. Any thread may use it. On a GPU, only
/// `wait` waits.
class TensorDevice {
 public:
  virtual ~TensorDevice() = default;

  /// Freeing it waits for whatever may still use it.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) const = 0;
  /// Quicker, but only for work on `stream`, which must outlive it.
  virtual std::shared_ptr<void> borrow(std::size_t bytes, void* stream) const = 0;
  /// Either side may be on the host.
  virtual void transfer(void* to, const void* from, std::size_t bytes, void* stream) const = 0;
  virtual void wait(void* stream) const = 0;

  virtual void copy(const StridedCopy& copy, void* stream) const = 0;
  /// Writes the offsets of `clouds` clouds of one size.
  virtual void count_up(std::int64_t* offset, std::int64_t clouds, std::int64_t size,
                        void* stream) const = 0;
  virtual void reduce(const SegmentJob& job, void* stream) const = 0;
  virtual void search(const SearchJob& job, void* stream) const = 0;
  virtual void blend(const BlendJob& job, void* stream) const = 0;
};

}  // namespace pointmill
