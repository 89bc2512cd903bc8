#pragma once

#include <string>

#include "backend/cuda/runtime/cache.h"
#include "backend/tensor_device.h"

namespace pointmill::cuda {

constexpr const char* copy_kernels_source = "#include \"copy_tensor.cuh\"\n";

/// Each thread takes `width` channels: 1, or as many as fill 16 bytes.
std::string segment_kernel_source(Scalar type, Combining combining, int width);

std::string blend_kernel_source(int coordinates);

/// Kernels are loaded when they are first needed, from `carried` if it has them. That must outlive
/// the device.
std::unique_ptr<TensorDevice> tensor_device(int index, const CacheEntries* carried);

}  // namespace pointmill::cuda
