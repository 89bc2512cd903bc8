#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/gpu.h"

namespace pointmill::cuda {

/// The most tiles that the rows can take, however the points are divided among the clouds.
std::int64_t max_tiles(const Program& program, RowSetId rows, std::int64_t points,
                       std::int64_t clouds);

/// One allocation that holds every stored value of a call.
class Workspace {
 public:
  Workspace(const Gpu& gpu, const Generated& code);

  /// Gives each value its place for a batch of this size, and grows if it has to.
  void arrange(std::int64_t points, std::int64_t clouds);

  float* operator[](Binding binding) const;
  CloudStart* starts() const { return reinterpret_cast<CloudStart*>(memory_.data() + starts_); }
  /// The flags are the start of what a call clears first: one for each cloud whose input is not
  /// finite, then one for each that overflows. The max pools follow them.
  unsigned* non_finite() const { return reinterpret_cast<unsigned*>(memory_.data()); }
  char* cleared_end() const { return memory_.data() + cleared_bytes_; }
  std::size_t cleared_bytes() const { return cleared_bytes_; }

 private:
  std::size_t& offset(Binding binding) { return offsets_[binding.value * 3 + binding.form]; }

  const Program& program_;
  std::vector<Binding> max_pools_;
  std::vector<Binding> handed_;  ///< Cleared too, for a single cloud.
  std::vector<Binding> others_;
  std::vector<std::size_t> offsets_;
  std::size_t cleared_bytes_ = 0;
  std::size_t starts_ = 0;
  DeviceMemory memory_;
};

}  // namespace pointmill::cuda
