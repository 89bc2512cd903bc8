#pragma once

#include "arguments.h"

#define POINTMILL_DEVICE __device__ __forceinline__

namespace pointmill::cuda {

extern __shared__ __align__(128) char shared[];

constexpr unsigned all_lanes = 0xffffffff;

__host__ __device__ constexpr int divide_up(int value, int divisor) {
  return (value + divisor - 1) / divisor;
}
__host__ __device__ constexpr int padded(int channels) {
  return divide_up(channels, channel_step) * channel_step;
}

POINTMILL_DEVICE int lane() { return threadIdx.x % warp_threads; }
POINTMILL_DEVICE int quad_lane() { return threadIdx.x % 4; }
POINTMILL_DEVICE int quad() { return lane() / 4; }
POINTMILL_DEVICE int warp_in_group() { return threadIdx.x % group_threads / warp_threads; }
// The shuffle tells the compiler that a warp agrees on it, which wgmma needs to stay pipelined.
POINTMILL_DEVICE int group() { return __shfl_sync(all_lanes, threadIdx.x / group_threads, 0); }

/// Of this lane's number and those of the lanes before it.
POINTMILL_DEVICE int sum_lanes_so_far(int number) {
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const int before = __shfl_up_sync(all_lanes, number, distance);
    if (lane() >= distance) number += before;
  }
  return number;
}

POINTMILL_DEVICE float infinity() { return __int_as_float(0x7f800000); }
POINTMILL_DEVICE float not_a_number() { return __int_as_float(0x7fffffff); }

POINTMILL_DEVICE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// 16 bytes, to shared memory.
POINTMILL_DEVICE void copy_async(unsigned to, const char* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

POINTMILL_DEVICE void sync_group() {
  if (group() == 0) {
    asm volatile("bar.sync 1, 128;" ::: "memory");
  } else {
    asm volatile("bar.sync 2, 128;" ::: "memory");
  }
}

/// Among the groups that work on tiles.
POINTMILL_DEVICE void sync_groups(const Launch& launch) {
  asm volatile("bar.sync 3, %0;" ::"r"(launch.groups * group_threads) : "memory");
}

/// Makes this thread's stores to shared memory visible to wgmma, once a barrier follows.
POINTMILL_DEVICE void publish_to_tensor_cores() {
#if POINTMILL_HOPPER
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/// Lets the next kernel start, so that it fetches its weights while this one works.
POINTMILL_DEVICE void start_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Every block calls this before it touches what the kernel ahead may write, and before it ends.
POINTMILL_DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// A kernel on tiles starts the next one only once it has waited itself. So every later kernel can
/// read, without waiting, what was written before it: values that are *settled*.
POINTMILL_DEVICE void wait_and_start_next() {
  wait_for_earlier_kernels();
  start_next_kernel();
}

/// Of a level with `Size` rows in each cloud, or 0 for the points.
template <int Size>
POINTMILL_DEVICE int count_rows(const Batch& batch) {
  return Size == 0 ? batch.points : batch.clouds * Size;
}

/// The last cloud for which `has_started` holds. It holds for the first.
template <typename HasStarted>
POINTMILL_DEVICE int last_cloud(const Batch& batch, HasStarted has_started) {
  int cloud = 0;
#pragma unroll 1
  for (int step = 1 << (31 - __clz(batch.clouds)); step > 0; step /= 2) {
    if (cloud + step < batch.clouds && has_started(cloud + step)) cloud += step;
  }
  return cloud;
}

POINTMILL_DEVICE int cloud_of_row(const Batch& batch, int row) {
  return last_cloud(batch, [&](int cloud) { return batch.starts[cloud].row <= row; });
}

/// The values that a kernel loads and stores.
template <int Count>
struct Buffers {
  float* values[Count];
  POINTMILL_DEVICE float* operator[](int index) const { return values[index]; }
};

/// Hides how an address was computed, so that constant offsets from it fold into the loads. In a
/// short kernel, address arithmetic otherwise takes longer than the loads themselves.
template <typename T>
POINTMILL_DEVICE T* opaque(T* global) {
  asm("" : "+l"(global));
  __builtin_assume(__isGlobal(global));
  return global;
}

}  // namespace pointmill::cuda
