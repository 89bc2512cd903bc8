#pragma once

// The part of the CUDA driver API that is used. It is declared here and opened at run time, so that
// building needs no toolkit and one program serves machines with and without a GPU.

#include <array>
#include <cstddef>

#include "backend/cuda/runtime/library.h"
#include "pointmill/error.h"

namespace pointmill::cuda {

using Handle = void*;

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

enum FunctionAttribute { max_dynamic_shared_bytes = 8, shared_memory_percent = 9 };

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct PoolProperties {
  int allocation;
  int handles;
  int location;
  int device;
  alignas(8) std::array<char, 72> others;
};

/// Each function returns a CUresult, for `check`. Device addresses are plain pointers.
struct Driver {
  Library library{
      {"libcuda.so.1"},
      "there is no NVIDIA driver (libcuda.so.1) on this machine; install one, or use the CPU"};

  int (*initialize)(unsigned) = library["cuInit"];
  int (*version)(int*) = library["cuDriverGetVersion"];
  int (*error_string)(int, const char**) = library["cuGetErrorString"];
  int (*device_count)(int*) = library["cuDeviceGetCount"];
  int (*device)(int*, int) = library["cuDeviceGet"];
  int (*device_name)(char*, int, int) = library["cuDeviceGetName"];
  int (*device_attribute)(int*, int, int) = library["cuDeviceGetAttribute"];
  int (*retain_context)(Handle*, int) = library["cuDevicePrimaryCtxRetain"];
  int (*push_context)(Handle) = library["cuCtxPushCurrent_v2"];
  int (*pop_context)(Handle*) = library["cuCtxPopCurrent_v2"];

  int (*allocate)(Handle*, std::size_t) = library["cuMemAlloc_v2"];
  int (*free)(Handle) = library["cuMemFree_v2"];
  int (*create_pool)(Handle*, const PoolProperties*) = library["cuMemPoolCreate"];
  int (*set_pool_attribute)(Handle, int, void*) = library["cuMemPoolSetAttribute"];
  int (*borrow)(Handle*, std::size_t, Handle, Handle) = library["cuMemAllocFromPoolAsync"];
  int (*give_back)(Handle, Handle) = library["cuMemFreeAsync"];
  int (*memory_info)(std::size_t*, std::size_t*) = library["cuMemGetInfo_v2"];
  int (*copy)(void*, const void*, std::size_t, Handle) = library["cuMemcpyAsync"];
  int (*fill)(void*, unsigned char, std::size_t, Handle) = library["cuMemsetD8Async"];

  int (*load_module)(Handle*, const void*) = library["cuModuleLoadData"];
  int (*unload_module)(Handle) = library["cuModuleUnload"];
  int (*function)(Handle*, Handle, const char*) = library["cuModuleGetFunction"];
  int (*set_function_attribute)(Handle, int, int) = library["cuFuncSetAttribute"];
  int (*occupancy)(int*, Handle, int,
                   std::size_t) = library["cuOccupancyMaxActiveBlocksPerMultiprocessor"];
  int (*launch)(const LaunchConfig*, Handle, void**, void**) = library["cuLaunchKernelEx"];

  int (*create_stream)(Handle*, unsigned) = library["cuStreamCreate"];
  int (*destroy_stream)(Handle) = library["cuStreamDestroy_v2"];
  int (*synchronize)(Handle) = library["cuStreamSynchronize"];
  int (*create_event)(Handle*, unsigned) = library["cuEventCreate"];
  int (*destroy_event)(Handle) = library["cuEventDestroy_v2"];
  int (*record_event)(Handle, Handle) = library["cuEventRecord"];
  int (*elapsed_milliseconds)(float*, Handle, Handle) = library["cuEventElapsedTime"];

  int (*exchange_capture_mode)(int*) = library["cuThreadExchangeStreamCaptureMode"];
  int (*begin_capture)(Handle, int) = library["cuStreamBeginCapture_v2"];
  int (*end_capture)(Handle, Handle*) = library["cuStreamEndCapture"];
  int (*destroy_graph)(Handle) = library["cuGraphDestroy"];
  int (*instantiate)(Handle*, Handle, unsigned long long) = library["cuGraphInstantiateWithFlags"];
  int (*destroy_instance)(Handle) = library["cuGraphExecDestroy"];
  int (*launch_graph)(Handle, Handle) = library["cuGraphLaunch"];
};

/// Throws if the machine has no driver.
const Driver& driver();
/// The newest CUDA that it runs: 12040 for 12.4.
int driver_version();

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Throws unless `result` is success. `action` completes "cannot ...".
void check(int result, const char* action);

}  // namespace pointmill::cuda
