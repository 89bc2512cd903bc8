#pragma once

// A linear whose rows are clouds. There are few, so the parallelism comes from the weights: a block
// makes 16 channels, and its warps share out the depth. Stage::element, which is generated, gives
// one input number, with whatever elementwise work precedes the linear.

#include "faults.cuh"
#include "formats.cuh"
#include "memory.cuh"

namespace pointmill::cuda {

/// One warp's inputs: 64 channels of 8 clouds. The padding spreads the clouds over the banks.
template <typename Format>
struct CloudInputs {
  unsigned words[cloud_block_clouds][cloud_warp_depth * Format::bytes / 4 + 4];

  POINTMILL_DEVICE void set(int cloud, float low, float high) {
    if constexpr (Format::bytes == 4) {
      words[cloud][lane() * 2] = __float_as_uint(low);
      words[cloud][lane() * 2 + 1] = __float_as_uint(high);
    } else {
      words[cloud][lane()] = Format::pack(low, high);
    }
  }

  /// Adds to `sums` as mma.sync lays them out: channels g and g + 8 of two clouds.
  POINTMILL_DEVICE void multiply(float (&sums)[4],
                                 const Operand<Format, cloud_warp_depth>& weights) const {
    if constexpr (Format::bytes == 2) {
#pragma unroll
      for (int i = 0; i < weights.size; i += 4) {
        const unsigned* b = words[quad()] + i * 2 + quad_lane();
        Format::mma(sums, weights.v + i, b[0], b[4]);
      }
    } else {
#pragma unroll
      for (int cloud = 0; cloud < cloud_block_clouds; ++cloud) {
        Tile<1> partial = fill<1>(0, 0);
#pragma unroll
        for (int i = 0; i < weights.size; ++i) {
          const float x = __uint_as_float(words[cloud][Tile<cloud_warp_depth>::column(i)]);
          partial.v[i & 2] = fmaf(__uint_as_float(weights.v[i]), x, partial.v[i & 2]);
        }
        partial = reduce_quad<Sum>(partial);
        if (cloud / 2 != quad_lane()) continue;
        sums[cloud % 2] += partial.v[0];
        sums[2 + cloud % 2] += partial.v[2];
      }
    }
  }
};

template <typename Stage, int Clouds, int Count>
POINTMILL_DEVICE void gather_inputs(CloudInputs<typename Stage::Format>& inputs, int first_cloud,
                                    int slice, const Batch& batch, const Buffers<Count>& buffers) {
  float values[Clouds][2];
#pragma unroll
  for (int i = 0; i < Clouds; ++i) {
    const int cloud = min(first_cloud + i, batch.clouds - 1);
    const Rows at{{cloud, cloud}, {cloud, cloud}};
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const int channel = min(slice * cloud_warp_depth + lane() * 2 + j, Stage::inputs - 1);
      values[i][j] = Stage::element(batch, buffers, at, channel);
    }
  }
#pragma unroll
  for (int i = 0; i < Clouds; ++i) inputs.set(i, values[i][0], values[i][1]);
}

template <typename Stage, int Count>
POINTMILL_DEVICE void run_cloud_linear(const Batch& batch, const Buffers<Count>& buffers) {
  using Format = typename Stage::Format;
  constexpr int slices = divide_up(Stage::inputs, cloud_warp_depth);
  constexpr int results = cloud_block_clouds * cloud_block_channels;
  __shared__ CloudInputs<Format> inputs[Stage::warps];
  __shared__ float partial_sums[Stage::warps][results];

  start_next_kernel();
  const int warp = threadIdx.x / warp_threads;
  const auto fetch = [&](int slice) {
    return fetch_operand<Format, cloud_warp_depth>(batch.constants + Stage::weights_start,
                                                   blockIdx.x * slices + slice);
  };
  auto weights = fetch(warp);
  const int channel = blockIdx.x * cloud_block_channels + threadIdx.x % cloud_block_channels;
  float bias;
  asm volatile("ld.global.nc.f32 %0, [%1];"
               : "=f"(bias)
               : "l"(batch.constants + Stage::bias_start + channel * sizeof(float)));
  wait_for_earlier_kernels();

  for (int first = blockIdx.y * cloud_block_clouds; first < batch.clouds;
       first += gridDim.y * cloud_block_clouds) {
    float sums[4] = {};
    for (int slice = warp; slice < slices; slice += Stage::warps) {
      if (first + 1 == batch.clouds) {
        gather_inputs<Stage, 1>(inputs[warp], first, slice, batch, buffers);
      } else {
        gather_inputs<Stage, cloud_block_clouds>(inputs[warp], first, slice, batch, buffers);
      }
      __syncwarp();
      inputs[warp].multiply(sums, weights);
      __syncwarp();
      if constexpr (slices > Stage::warps) {
        weights = fetch(slice + Stage::warps < slices ? slice + Stage::warps : warp);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int cloud = quad_lane() * 2 + i % 2;
      partial_sums[warp][cloud * cloud_block_channels + i / 2 * 8 + quad()] = sums[i];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < results; i += Stage::warps * warp_threads) {
      const int cloud = first + i / cloud_block_channels;
      if (cloud >= batch.clouds || channel >= Stage::outputs) break;
      const bool spoiled = Stage::is_output && batch.non_finite[cloud] != 0;
      float sum = 0;
#pragma unroll
      for (int other = 0; other < Stage::warps; ++other) sum += partial_sums[other][i];
      if (Format::bytes == 2 && !is_finite(sum)) report_overflow(batch, Stage::layer, cloud);
      buffers[Stage::result][static_cast<long long>(cloud) * Stage::outputs + channel] =
          spoiled ? not_a_number() : sum + bias;
    }
    __syncthreads();
  }
}

}  // namespace pointmill::cuda
