#pragma once

// Nearest neighbours among features, where a tree prunes little. Tensor cores go over every pair
// twice in FP16: for a distance within which a query has enough rows, and then to list all that may
// lie within it. The margins cover every rounding, and the few rows listed are measured in FP32, so
// the result is that of measuring all in FP32.

#include "formats.cuh"
#include "search_basics.cuh"

namespace pointmill::cuda {

/// Stands for a row that FP16 cannot hold, or that does not exist.
constexpr float beyond_fp16 = 1e38F;

/// A quad holds a row, less the cloud's first, in FP16: each lane 8 of every 32 channels.
template <int Channels>
struct RoundedRow {
  static constexpr int parts = divide_up(Channels, 32);
  /// Bounds what the FP32 sums lose, as a share of the rows' squared lengths.
  static constexpr float sum_error = (Channels + 32) * 0x1p-22F;

  uint4 words[parts];
  float square = 0;  ///< Of its length; `beyond_fp16` if it does not fit, and is then all zeros.

  POINTMILL_DEVICE RoundedRow(const float* row, const float* origin, float sign) {
    unsigned pairs[parts * 4];
#pragma unroll
    for (int i = 0; i < parts * 4; ++i) {
      const int c = i / 4 * 32 + quad_lane() * 8 + i % 4 * 2;
      const auto value = [&](int own) {
        return own < Channels ? sign * (finite_or_zero(row[own]) - finite_or_zero(origin[own])) : 0;
      };
      pairs[i] = Fp16::pack(value(c), value(c + 1));
      float low;
      float high;
      asm("{.reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, "
          "high;}"
          : "=f"(low), "=f"(high)
          : "r"(pairs[i]));
      square += low * low + high * high;
    }
    square += __shfl_xor_sync(all_lanes, square, 1);
    square += __shfl_xor_sync(all_lanes, square, 2);
    square = fminf(square, beyond_fp16);
    const unsigned kept = square < beyond_fp16 ? ~0U : 0;
#pragma unroll
    for (int part = 0; part < parts; ++part) {
      const unsigned* own = pairs + part * 4;
      words[part] = {own[0] & kept, own[1] & kept, own[2] & kept, own[3] & kept};
    }
  }
};

/// A block takes a tile of a cloud's rows, and a warp 8 of them.
template <int Channels, int Size>
POINTMILL_DEVICE void round_features(const Launch&, const Batch& batch, const Buffers<2>& buffers) {
  using Row = RoundedRow<Channels>;
  wait_and_start_next();
  const Level<Size> level{batch.starts};
  const int cloud = level.template cloud_of_run<feature_tile_rows>(blockIdx.x, batch.clouds);
  const int first =
      (blockIdx.x - level.template first_run<feature_tile_rows>(cloud)) * feature_tile_rows;
  if (first >= level.count(cloud)) return;
  const float* rows = buffers[0] + static_cast<long long>(level.first(cloud)) * Channels;
  const int place = threadIdx.x / 4;
  const long long row = min(first + place, level.count(cloud) - 1);
  const Row rounded(rows + row * Channels, rows, 1);
  uint4* tile = reinterpret_cast<uint4*>(buffers[1]) +
                static_cast<long long>(blockIdx.x) * (feature_tile_bytes(Channels) / 16);
#pragma unroll
  for (int part = 0; part < Row::parts; ++part) {
    tile[(place / 8 * Row::parts + part) * warp_threads + lane()] = rounded.words[part];
  }
  if (quad_lane() != 0) return;
  // Half of the square: first too high, for the bound, and then too low, for the list.
  float* halves = reinterpret_cast<float*>(tile + feature_tile_rows * 4 * Row::parts) + place;
  const bool exists = row == first + place;
  const bool fits = exists && rounded.square < beyond_fp16;
  halves[0] = fits ? rounded.square * (0.5F + Row::sum_error) : beyond_fp16;
  halves[feature_tile_rows] =
      fits ? rounded.square * (0.5F - Row::sum_error) : (exists ? -beyond_fp16 : beyond_fp16);
}

/// A warp's queries. A pair's *score* is half of the row's squared length less their product, so
/// that the squared distance is the query's squared length and twice the score.
template <int Channels, int Count>
class FeatureQueries {
 public:
  static constexpr int queries = feature_queries(Channels, Count);
  static constexpr int tile_bytes = feature_tile_bytes(Channels);

  /// `count` of the queries exist. `indices` are those of the first.
  POINTMILL_DEVICE FeatureQueries(const float* rows, int row_count, const float* own, int count,
                                  int* indices)
      : rows_(rows), own_(own), indices_(indices), row_count_(row_count), count_(count) {
#pragma unroll
    for (int r = 0; r < held; ++r) {
      const Row rounded(own + max(min(r * 8 + quad(), count - 1), 0) * Channels, rows, -1);
#pragma unroll
      for (int part = 0; part < Row::parts; ++part) words_[r][part] = rounded.words[part];
      limits_[r] = rounded.square;
    }
    if (lane() < queries) sizes()[lane()] = 0;
  }

  /// Rows fall into groups by their number, and the `Count`-th lowest of the groups' least scores
  /// has at least that many rows at or below it.
  POINTMILL_DEVICE void find_limits(const char* tiles) {
    constexpr int spans = Count <= 32 ? 1 : 2;
    float least[held][spans * 16];
#pragma unroll
    for (int i = 0; i < held * spans * 16; ++i)
      least[i / (spans * 16)][i % (spans * 16)] = beyond_fp16;
    for_each_tile(tiles, [&](const char* tile, int number) {
#pragma unroll
      for (int span = 0; span < spans; ++span) {
        if (number % spans != span) continue;
        score<false>(tile, [&](int r, int i, float own) {
          least[r][span * 16 + i] = fminf(least[r][span * 16 + i], own);
        });
      }
    });
#pragma unroll
    for (int r = 0; r < held; ++r) {
      const float limit = widened(enough_below(least[r], limits_[r]), limits_[r]);
      limits_[r] = r * 8 + quad() < count_ ? limit : -highest_limit;
    }
  }

  POINTMILL_DEVICE void list_and_measure(const char* tiles, int base) {
    for_each_tile(tiles, [&](const char* tile, int number) {
      unsigned below[held] = {};
      score<true>(tile, [&](int r, int, float own) {
        below[r] = __funnelshift_l(__float_as_uint(own), below[r], 1);
      });
      bool crowded = false;
      unsigned long long left = 0;
#pragma unroll
      for (int r = 0; r < held; ++r) left |= static_cast<unsigned long long>(below[r]) << 16 * r;
      for (; left != 0; left &= left - 1) {
        const int bit = __ffsll(left) - 1;
        const int query = bit / 16 * 8 + quad();
        const int i = 15 - bit % 16;
        const int place = atomicAdd(sizes() + query, 1);
        list(query)[place] = number * feature_tile_rows + i / 2 * 8 + quad_lane() * 2 + i % 2;
        crowded |= place >= most_candidates - feature_tile_rows;
      }
      // A list holds 16 bits of a row's number.
      const int end = (number + 1) * feature_tile_rows;
      const bool all = end % 65536 == 0;
      if (end >= row_count_ || (!__any_sync(all_lanes, crowded) && !all)) return;
      __syncwarp();
#pragma unroll 1
      for (int query = 0; query < queries; ++query) {
        if (all || sizes()[query] > most_candidates - feature_tile_rows) {
          measure<false>(query, (end - 1) & ~65535, 0);
        }
      }
    });
    __syncwarp();
#pragma unroll 1
    for (int query = 0; query < count_; ++query)
      measure<true>(query, (row_count_ - 1) & ~65535, base);
  }

 private:
  using Row = RoundedRow<Channels>;
  static constexpr int held = queries / 8;  ///< By each quad.
  static constexpr float highest_limit = beyond_fp16 / 10;

  POINTMILL_DEVICE int* sizes() const {
    constexpr int warp_bytes = queries * (most_candidates * 2 + 4);
    return reinterpret_cast<int*>(shared + 2 * tile_bytes +
                                  threadIdx.x / warp_threads * warp_bytes);
  }
  POINTMILL_DEVICE unsigned short* list(int query) const {
    return reinterpret_cast<unsigned short*>(sizes() + queries) + query * most_candidates;
  }

  /// The whole block calls it. One tile is fetched while the last is used.
  template <typename Use>
  POINTMILL_DEVICE void for_each_tile(const char* tiles, Use use) const {
    const auto fetch = [&](int number) {
      for (int i = threadIdx.x * 16; i < tile_bytes; i += feature_warps * warp_threads * 16) {
        copy_async(shared_address(shared + number % 2 * tile_bytes + i),
                   tiles + static_cast<long long>(number) * tile_bytes + i);
      }
    };
    const int count = divide_up(row_count_, feature_tile_rows);
    __syncthreads();
    fetch(0);
#pragma unroll 1
    for (int number = 0; number < count; ++number) {
      asm volatile("cp.async.wait_all;" ::: "memory");
      __syncthreads();
      if (number + 1 < count) fetch(number + 1);
      use(shared + number % 2 * tile_bytes, number);
    }
  }

  /// Calls `use(r, i, score)` for the thread's 16 rows of the tile, in order. For a list, the
  /// scores are too low, and less the limits.
  template <bool Lists, typename Use>
  POINTMILL_DEVICE void score(const char* tile, Use use) const {
    const auto* words = reinterpret_cast<const uint4*>(tile);
    const auto* halves =
        reinterpret_cast<const float2*>(words + feature_tile_rows * 4 * Row::parts) +
        (Lists ? feature_tile_rows / 2 : 0) + quad_lane();
#pragma unroll
    for (int eight = 0; eight < feature_tile_rows / 8; ++eight) {
      const float2 half = halves[eight * 4];
      float sums[held * 2];
#pragma unroll
      for (int i = 0; i < held * 2; ++i) {
        sums[i] = i % 2 == 0 ? half.x : half.y;
        if (Lists) sums[i] -= limits_[i / 2];
      }
#pragma unroll
      for (int part = 0; part < Row::parts; ++part) {
        const uint4 b = words[(eight * Row::parts + part) * warp_threads + lane()];
#pragma unroll
        for (int r = 0; r < held; r += 2) {
          const uint4 upper = words_[r][part];
          const uint4 lower = words_[r + 1][part];
          const unsigned a[8] = {upper.x, lower.x, upper.y, lower.y,
                                 upper.z, lower.z, upper.w, lower.w};
          Fp16::mma(sums + 2 * r, a, b.x, b.y);
          Fp16::mma(sums + 2 * r, a + 4, b.z, b.w);
        }
      }
#pragma unroll
      for (int i = 0; i < held * 2; ++i) use(i / 2, eight * 2 + i % 2, sums[i]);
    }
  }

  /// Bisects for a score that `Count` of the quad's groups reach.
  template <int Groups>
  static POINTMILL_DEVICE float enough_below(const float (&least)[Groups], float square) {
    float low = -0.5F * square;
    float high = low;
#pragma unroll
    for (const float own : least) high = fmaxf(high, own);
    high = fmaxf(high, __shfl_xor_sync(all_lanes, high, 1));
    high = fmaxf(high, __shfl_xor_sync(all_lanes, high, 2));
#pragma unroll 1
    for (int step = 0; step < 10; ++step) {
      const float middle = 0.5F * (low + high);
      int count = 0;
#pragma unroll
      for (const float own : least) count += own <= middle;
      count += __shfl_xor_sync(all_lanes, count, 1);
      count += __shfl_xor_sync(all_lanes, count, 2);
      (count >= Count ? high : low) = middle;
    }
    return high;
  }

  /// From a rounded score that enough rows reach, to one that none of the truly nearest passes.
  /// Rounding moves a row by up to 2^-11 of its length, and a row is no longer than the query's
  /// length and their distance. That counts once on the way to true distances, and once back.
  static POINTMILL_DEVICE float widened(float score, float square) {
    constexpr float share = 0x1.1p-11F;
    if (score >= highest_limit / 4096 || square >= highest_limit) return highest_limit;
    const float slack = 2 * share * sqrtf(square) + Channels * 0x1p-24F;
    const float rounded = sqrtf(fmaxf(square * (1 + 2 * Row::sum_error) + 2 * score, 0));
    const float reach = (rounded + 2 * slack) * (1 + 4 * share);
    return 0.5F * (reach * reach - square * (1 - 2 * Row::sum_error));
  }

  /// The whole warp calls it.
  template <int Unrolled>
  POINTMILL_DEVICE unsigned distance_to(const float* query, int row) const {
    const auto start_of = [&](long long own) { return rows_ + own * Channels; };
    const auto addresses =
        reinterpret_cast<unsigned long long>(query) | reinterpret_cast<unsigned long long>(rows_);
    float sum = 0;
    if (Channels % 8 == 0 && addresses % 16 == 0) {
      // A load costs a cycle for each line that it touches, so two lanes read one row at a time.
      const bool odd = lane() % 2 != 0;
      const float* evens = start_of(__shfl_sync(all_lanes, row, 0, 2)) + odd * 4;
      const float* odds = start_of(__shfl_sync(all_lanes, row, 1, 2)) + odd * 4;
#pragma unroll Unrolled
      for (int c = 0; c < Channels; c += 8) {
        const auto four = [&](const float* from) {
          return *reinterpret_cast<const float4*>(from + c);
        };
        const float4 own = four(query + odd * 4);
        const float4 x = four(evens);
        const float4 y = four(odds);
        const float of_even[4] = {own.x - x.x, own.y - x.y, own.z - x.z, own.w - x.w};
        const float of_odd[4] = {own.x - y.x, own.y - y.y, own.z - y.z, own.w - y.w};
        float received[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          received[i] = __shfl_xor_sync(all_lanes, odd ? of_even[i] : of_odd[i], 1);
          sum = add_square(sum, odd ? received[i] : of_even[i]);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) sum = add_square(sum, odd ? of_odd[i] : received[i]);
      }
      if (sum < infinity()) return __float_as_uint(sum);
      sum = 0;
    }
#pragma unroll 1
    for (int c = 0; c < Channels; ++c)
      sum = add_square(sum, finite_or_zero(query[c]) - finite_or_zero(start_of(row)[c]));
    return __float_as_uint(sum);
  }

  /// Empties a query's list into its indices, which until the `Last` time hold the best so far.
  /// By then the rounded queries have left their registers to more loads.
  template <bool Last>
  POINTMILL_DEVICE void measure(int query, int first_row, int base) {
    constexpr int unrolled = Last ? 8 : 2;
    const int size = sizes()[query];
    const int kept = (measured_ >> query & 1) != 0 ? Count : 0;
    int* indices = indices_ + query * Count;
    BestKeys<unsigned long long, Count> best;
#pragma unroll 1
    for (int first = 0; first < kept + size && query < count_; first += warp_threads) {
      const int place = first + lane();
      const int row = place < kept
                          ? indices[place]
                          : (place < kept + size ? first_row + list(query)[place - kept] : -1);
      const bool exists = row >= 0 && row < row_count_;
      const unsigned distance = distance_to<unrolled>(own_ + query * Channels, exists ? row : 0);
      best.offer(exists ? key_of(distance, row) : best.none);
    }
    __syncwarp();
    if (query < count_) best.write(indices, base, Last);
    if (lane() == 0) sizes()[query] = 0;
    measured_ |= 1U << query;
    __syncwarp();
  }

  const float* rows_;
  const float* own_;
  int* indices_;
  int row_count_;
  int count_;
  unsigned measured_ = 0;
  uint4 words_[held][Row::parts];
  float limits_[held];  ///< At first, the squared lengths.
};

template <int Channels, int Size, int QuerySize, int Count>
POINTMILL_DEVICE void find_feature_neighbours(const Launch& launch, const Batch& batch,
                                              const SearchBuffers& buffers) {
  using Own = FeatureQueries<Channels, Count>;
  constexpr int run = feature_warps * Own::queries;
  wait_and_start_next();
  const Level<Size> level{batch.starts};
  const Level<QuerySize> queries{batch.query_starts};
  const int cloud = queries.template cloud_of_run<run>(blockIdx.x, batch.clouds);
  const int block_first = (blockIdx.x - queries.template first_run<run>(cloud)) * run;
  if (block_first >= queries.count(cloud)) return;
  // A small batch has several blocks for each run.
  const int each = Own::queries / gridDim.y;
  const int first = block_first + threadIdx.x / warp_threads * Own::queries + blockIdx.y * each;
  const int count = min(queries.count(cloud) - first, each);
  const long long row = queries.first(cloud) + (count > 0 ? first : 0);
  int* indices = reinterpret_cast<int*>(buffers[3]) + row * Count;
  if (level.count(cloud) == 0) {
    for (int i = lane(); i < count * Count; i += warp_threads) indices[i] = -1;
    return;
  }
  const char* tiles =
      reinterpret_cast<const char*>(buffers[1]) +
      static_cast<long long>(level.template first_run<feature_tile_rows>(cloud)) * Own::tile_bytes;
  const int first_row = level.first(cloud);
  Own own(buffers[0] + static_cast<long long>(first_row) * Channels, level.count(cloud),
          buffers[2] + row * Channels, count, indices);
  own.find_limits(tiles);
  own.list_and_measure(tiles, launch.local ? 0 : first_row);
}

}  // namespace pointmill::cuda
