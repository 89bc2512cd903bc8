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
struct alignas(16) CloudInputs {
  using Swapped = typename Format::Swapped;
  unsigned words[cloud_block_clouds][cloud_warp_depth * Format::bytes / 4 + 4];

  /// A lane's two channels.
  template <bool Relu>
  POINTMILL_DEVICE void set(int cloud, float low, float high) {
    if constexpr (Format::bytes == 4) {
      reinterpret_cast<float2*>(words[cloud])[lane()] = {low, high};
    } else if constexpr (Format::bytes == 2) {
      words[cloud][lane()] = Format::pack(low, high);
    } else {
      reinterpret_cast<unsigned short*>(words[cloud])[lane() / 8 * 8 + byte_in_16(lane() * 2) / 2] =
          Format::template pack<Relu>(unfolded(low), unfolded(high));
    }
  }

  /// Adds to `sums` as mma.sync lays them out: channels g and g + 8 of two clouds.
  POINTMILL_DEVICE void multiply(float (&sums)[4],
                                 const Operand<Swapped, cloud_warp_depth>& weights) const {
    const unsigned row = shared_address(words[lane() % 8]) + lane() / 8 * 16;
    if constexpr (Format::bytes == 1) {
      const uint4 b = load_matrices(row);
      typename Format::Sum part[4] = {};
      Swapped::mma(part, weights.v, b.x, b.y);
      Swapped::mma(part, weights.v + 4, b.z, b.w);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += static_cast<float>(part[i]);
    } else if constexpr (Format::bytes == 2) {
      const uint4 low = load_matrices(row);
      const uint4 high = load_matrices(row + 64);
      float others[4] = {};
      Format::mma(sums, weights.v, low.x, low.y);
      Format::mma(others, weights.v + 4, low.z, low.w);
      Format::mma(sums, weights.v + 8, high.x, high.y);
      Format::mma(others, weights.v + 12, high.z, high.w);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += others[i];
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

// For a single cloud, a linear can hand its result straight to the next one, which saves the half
// microsecond that a kernel takes to end. The call clears such a value to 0 first, and the linear
// never stores those bits, so each number is its own flag. The reader cannot block the writer:
// it starts only when all the writer's blocks have.

POINTMILL_DEVICE void hand_over(float* place, float value) {
  asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(place),
               "r"(value == 0 ? 0x80000000 : __float_as_uint(value))
               : "memory");
}

POINTMILL_DEVICE float2 take_over(const float* first, const float* second) {
  unsigned x;
  unsigned y;
  do {
    asm volatile("ld.relaxed.gpu.global.b32 %0, [%2]; ld.relaxed.gpu.global.b32 %1, [%3];"
                 : "=r"(x), "=r"(y)
                 : "l"(first), "l"(second)
                 : "memory");
    // Many readers would crowd the writer out of the L2 cache.
    if ((x == 0 || y == 0) && gridDim.x > 64) __nanosleep(150);
  } while (x == 0 || y == 0);
  return {__uint_as_float(x) + 0.0F, __uint_as_float(y) + 0.0F};
}

/// Takes the block's clouds 8 at a time. `Clouds` of them are computed: all 8, or the only one.
template <typename Stage, int Clouds, int Count>
POINTMILL_DEVICE void multiply_clouds(
    const Launch& launch, const Batch& batch, const Buffers<Count>& buffers,
    CloudInputs<typename Stage::Format>* inputs,
    float (*partial_sums)[cloud_block_clouds * cloud_block_channels]) {
  using Format = typename Stage::Format;
  constexpr int slices = divide_up(Stage::inputs, cloud_warp_depth);
  const unsigned warp = threadIdx.x / warp_threads;
  const auto fetch = [&](int slice) {
    return fetch_operand<typename Format::Swapped, cloud_warp_depth>(
        launch.constants + Stage::weights_start, blockIdx.x * slices + slice);
  };
  auto weights = fetch(warp);
  const unsigned channel = blockIdx.x * cloud_block_channels + threadIdx.x % cloud_block_channels;
  const auto constant = [&](int start, unsigned index) {
    return reinterpret_cast<const float*>(launch.constants + start)[index];
  };
  const float bias = constant(Stage::bias_start, channel);
  const float scale = Format::bytes == 1 ? constant(Stage::scales_start, channel) : 1;
  const float limit = Format::bytes == 1 ? constant(Stage::limit_start, 0) : 0;
  constexpr bool takes_over = Clouds == 1 && Stage::handed >= 0;
  if (!takes_over || !launch.polls) wait_for_earlier_kernels();

  const int clouds = Clouds == 1 ? 1 : batch.clouds;
  int first = Clouds == 1 ? 0 : blockIdx.y * Clouds;
  do {
    const unsigned flag =
        Stage::is_output ? batch.non_finite[min(first + lane() % Clouds, clouds - 1)] : 0;
    float sums[4] = {};
    unsigned overflowed = 0;  // A bit for each cloud.
#pragma unroll 1
    for (unsigned slice = warp; slices == Stage::warps || slice < slices; slice += Stage::warps) {
      const auto input = [&](unsigned j) {
        const unsigned own = slice * cloud_warp_depth + lane() * 2 + j;
        return Stage::inputs % cloud_warp_depth == 0 ? own : min(own, Stage::inputs - 1);
      };
      float values[Clouds][2];
#pragma unroll
      for (int i = 0; i < Clouds; ++i) {
        const int cloud = min(first + i, clouds - 1);
        float2 handed{};
        if constexpr (Stage::handed >= 0) {
          const float* row = buffers[Stage::handed] + static_cast<long long>(cloud) * Stage::inputs;
          handed = takes_over ? take_over(row + input(0), row + input(1))
                              : float2{row[input(0)], row[input(1)]};
        }
        const Rows at{{cloud, cloud}, {cloud, cloud}};
        values[i][0] = Stage::element(launch, batch, buffers, at, input(0), handed.x);
        values[i][1] = Stage::element(launch, batch, buffers, at, input(1), handed.y);
      }
#pragma unroll
      for (int i = 0; i < Clouds; ++i) {
        constexpr bool relu = Stage::never_negative;
        inputs[warp].template set<relu>(i, values[i][0], values[i][1]);
        if (Format::bytes == 1 &&
            (exceeds<relu>(values[i][0], limit) || exceeds<relu>(values[i][1], limit))) {
          overflowed |= 1 << i;
        }
      }
      __syncwarp();
      inputs[warp].multiply(sums, weights);
      __syncwarp();
      if constexpr (slices > Stage::warps) {
        weights = fetch(slice + Stage::warps < slices ? slice + Stage::warps : warp);
      } else {
        break;
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (Clouds == 1 && i % 2 == 1) continue;
      partial_sums[warp][(quad_lane() * 2 + i % 2) * cloud_block_channels + i / 2 * 8 + quad()] =
          sums[i];
    }
    for (; overflowed != 0; overflowed &= overflowed - 1) {
      report_overflow(batch, Stage::layer, min(first + __ffs(overflowed) - 1, clouds - 1));
    }
    const unsigned spoiled = Stage::is_output ? __ballot_sync(all_lanes, flag != 0) : 0;
    __syncthreads();
    for (unsigned i = threadIdx.x; i < Clouds * cloud_block_channels;
         i += Stage::warps * warp_threads) {
      const int cloud = first + i / cloud_block_channels;
      if (cloud >= clouds || channel >= Stage::outputs) break;
      float parts[4] = {};
#pragma unroll
      for (int other = 0; other < Stage::warps; ++other) parts[other % 4] += partial_sums[other][i];
      const float sum = ((parts[0] + parts[1]) + (parts[2] + parts[3])) * scale;
      float* place =
          buffers[Stage::result] + static_cast<long long>(cloud) * Stage::outputs + channel;
      if constexpr (Clouds == 1 && Stage::hands_over) {
        hand_over(place, sum + bias);
      } else {
        *place = (spoiled >> (cloud - first) & 1) != 0 ? not_a_number() : sum + bias;
      }
      if (Format::bytes == 2 && !is_finite(sum)) report_overflow(batch, Stage::layer, cloud);
    }
    // A kernel must not end before the one ahead, which later ones take to be complete.
    if (takes_over) wait_for_earlier_kernels();
    if (Clouds == 1) return;
    __syncthreads();
  } while ((first += gridDim.y * Clouds) < clouds);
}

template <typename Stage, int Count>
POINTMILL_DEVICE void run_cloud_linear(const Launch& launch, const Batch& batch,
                                       const Buffers<Count>& buffers) {
  __shared__ CloudInputs<typename Stage::Format> inputs[Stage::warps];
  __shared__ float partial_sums[Stage::warps][cloud_block_clouds * cloud_block_channels];
  start_next_kernel();
  // For a single cloud the time goes into instructions, so it gets the shortest sequence there is.
  if (batch.clouds == 1) {
    multiply_clouds<Stage, 1>(launch, batch, buffers, inputs, partial_sums);
  } else {
    multiply_clouds<Stage, cloud_block_clouds>(launch, batch, buffers, inputs, partial_sums);
  }
}

}  // namespace pointmill::cuda
