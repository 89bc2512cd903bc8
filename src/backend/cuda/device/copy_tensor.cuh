#pragma once

// Kernels that bring tensors into the layout and type that the others take.

#include "backend/strided_copy.h"

namespace pointmill::cuda {

template <typename To>
struct Decoded {
  const char* from;

  template <typename From>
  __device__ To operator()(From /*zero*/) const {
    return convert_number<To>(*reinterpret_cast<const From*>(from));
  }
};

struct BytesMoved {
  Place place;
  unsigned long long fill;

  template <typename T>
  __device__ void operator()(T /*zero*/) const {
    *reinterpret_cast<T*>(place.to) = place.from != nullptr
                                          ? *reinterpret_cast<const T*>(place.from)
                                          : load_unaligned<T>(reinterpret_cast<const char*>(&fill));
  }
};

template <typename To>
__device__ void decode_number(const StridedCopy& copy, const float* table, Place place) {
  To& value = *reinterpret_cast<To*>(place.to);
  if (copy.decoding == Decoding::table) {
    value = To(table[*reinterpret_cast<const unsigned char*>(place.from)]);
  } else if (copy.decoding == Decoding::bfloat16) {
    value = To(widen_bfloat16(*reinterpret_cast<const unsigned short*>(place.from)));
  } else {
    value = with_type(copy.from_type, Decoded<To>{place.from});
  }
}

extern "C" __global__ void copy_tensor(const __grid_constant__ StridedCopy copy) {
  // Threads that read different entries of a parameter would take turns.
  __shared__ float table[256];
  if (copy.decoding == Decoding::table) {
    for (int code = threadIdx.x; code < 256; code += blockDim.x) table[code] = copy.table[code];
    __syncthreads();
  }
  for (long long number = 1LL * blockIdx.x * blockDim.x + threadIdx.x; number < copy.count;
       number += 1LL * gridDim.x * blockDim.x) {
    const Place place = copy.count >> 32 == 0 ? place_of(copy, static_cast<unsigned>(number))
                                              : place_of(copy, number);
    if (copy.decoding == Decoding::none) {
      with_type(copy.to_type, BytesMoved{place, copy.fill});
    } else if (copy.to_type == Scalar::float32) {
      decode_number<float>(copy, table, place);
    } else if (copy.to_type == Scalar::float64) {
      decode_number<double>(copy, table, place);
    } else {
      decode_number<long long>(copy, table, place);
    }
  }
}

extern "C" __global__ void count_up(long long* offset, long long clouds, long long size) {
  const long long cloud = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (cloud < clouds) offset[cloud] = (cloud + 1) * size;
}

}  // namespace pointmill::cuda
