#pragma once

#include <map>
#include <mutex>

#include "pointmill/batch.h"

namespace pointmill {

/// What `reduce` keeps from one call to the next. Batches with the same offset share it.
struct Batch::DeviceOffsets {
  std::int64_t longest = 0;
  std::mutex mutex;
  std::map<int, TensorView> by_gpu;
};

}  // namespace pointmill
