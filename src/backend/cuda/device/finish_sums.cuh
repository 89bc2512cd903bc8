#pragma once

#include "basics.cuh"

namespace pointmill::cuda {

/// Adds the partial sums of each cloud, in float64 and in an order that only its size decides.
/// A block takes 32 channels of one cloud. The buffers are the partial sums and the result.
template <int Channels>
POINTMILL_DEVICE void finish_sums(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  __shared__ double totals[sum_lanes][warp_threads];
  start_next_kernel();
  wait_for_earlier_kernels();
  const int cloud = blockIdx.x;
  const int channel = blockIdx.y * warp_threads + lane();
  const int warp = threadIdx.x / warp_threads;
  const long long end = channel < Channels ? batch.starts[cloud + 1].tile * 4LL : 0;
  double total = 0;
#pragma unroll 8
  for (long long row = batch.starts[cloud].tile * 4LL + warp; row < end; row += sum_lanes) {
    total += buffers[0][row * Channels + channel];
  }
  totals[warp][lane()] = total;
  __syncthreads();
  if (warp > 0 || channel >= Channels) return;
  for (int other = 1; other < sum_lanes; ++other) total += totals[other][lane()];
  buffers[1][static_cast<long long>(cloud) * Channels + channel] = static_cast<float>(total);
}

/// The same for parents that each have `Pieces` partial sums. A thread takes one channel of one.
template <int Channels, int Pieces, int Parents>
POINTMILL_DEVICE void finish_piece_sums(const Launch&, const Batch& batch,
                                        const Buffers<2>& buffers) {
  start_next_kernel();
  wait_for_earlier_kernels();
  const long long parent =
      static_cast<long long>(blockIdx.x) * sum_lanes + threadIdx.x / warp_threads;
  const int channel = blockIdx.y * warp_threads + lane();
  if (parent >= count_rows<Parents>(batch) || channel >= Channels) return;
  double total = 0;
  for (int piece = 0; piece < Pieces; ++piece) {
    total += buffers[0][(parent * Pieces + piece) * Channels + channel];
  }
  buffers[1][parent * Channels + channel] = static_cast<float>(total);
}

}  // namespace pointmill::cuda
