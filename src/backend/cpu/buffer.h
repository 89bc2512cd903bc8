#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "backend/cpu/kernels.h"
#include "base/fail.h"

namespace pointmill::cpu {

/// Zeros that start on a cache line and can be read one vector past their end. The pages of a large
/// one take up memory only once they are used.
template <typename Number>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t size) : size_(size) {
    constexpr std::size_t line = row_alignment * sizeof(float);
    const std::size_t count = static_cast<std::size_t>(size) + 2 * line / sizeof(Number);
    memory_.reset(std::calloc(count, sizeof(Number)));
    if (!memory_) {
      fail("there is no memory for {} more numbers; use a smaller batch", size);
    }
    void* start = memory_.get();
    std::size_t space = count * sizeof(Number);
    data_ = static_cast<Number*>(std::align(line, line, start, space));
  }

  /// `values`, then zeros up to `size`.
  Buffer(std::span<const Number> values, std::int64_t size) : Buffer(size) {
    std::ranges::copy(values, data_);
  }

  /// The contents are lost if it grows.
  void reserve(std::int64_t size) {
    if (size > size_) *this = Buffer(size);
  }
  Number* data() const { return data_; }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  std::unique_ptr<void, Free> memory_;
  Number* data_ = nullptr;
  std::int64_t size_ = -1;
};

}  // namespace pointmill::cpu
