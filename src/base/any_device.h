#pragma once

// Marks a function that the host and GPU kernels share. Its header must include no library, so that
// NVRTC can compile it, and be listed in CMakeLists.txt.
#ifdef __CUDACC__
#define POINTMILL_ANY_DEVICE __host__ __device__ inline
#define POINTMILL_UNROLL_ON_GPU _Pragma("unroll")
#else
#define POINTMILL_ANY_DEVICE inline
#define POINTMILL_UNROLL_ON_GPU
#endif
