#pragma once

#include "backend/tensor_device.h"

namespace pointmill::cpu {

/// Large jobs take `available_threads()`.
std::unique_ptr<TensorDevice> tensor_device();

void copy_strided(const StridedCopy& copy);
void reduce_segments(const SegmentJob& job);

/// The threads that pay for a job that moves so many bytes.
int threads_to_move(std::int64_t bytes);

}  // namespace pointmill::cpu
