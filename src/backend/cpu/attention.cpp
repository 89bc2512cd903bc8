#include "backend/cpu/attention.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <vector>

#include "backend/cpu/products.h"
#include "program/analysis.h"

namespace pointmill::cpu {
namespace {

/// One panel of the widest product. Queries are the columns, so a softmax runs down them.
constexpr int block_queries = 64;
/// Their scores stay in the nearest cache.
constexpr int block_keys = usual_tile_rows;
constexpr float to_powers_of_two = std::numbers::log2e_v<float>;

/// Places along the curve.
struct Patch {
  Range queries;
  Range keys;
};

class HeadWorker {
 public:
  HeadWorker(const AttentionJob& job, const InstructionSet& set, int most_keys)
      : job_(job),
        set_(set),
        width_(job.attention.channels / job.attention.heads),
        keys_(std::int64_t{most_keys} * width_),
        values_(std::int64_t{round_up(most_keys, block_keys)} * width_),
        queries_(std::int64_t{width_} * block_queries),
        scores_(std::int64_t{block_keys} * block_queries),
        results_(std::int64_t{width_ + 1} * block_queries),
        terms_(std::int64_t{width_} * block_queries),
        no_bias_(block_queries) {}

  void run(const Patch& patch, int head) {
    const int count = static_cast<int>(patch.keys.size());
    for (std::int64_t key = 0; key < count; ++key) {
      const float* own = part(patch.keys.begin + key, head) + job_.attention.channels;
      std::copy_n(own, width_, keys_from(key).data);
      const Matrix values = values_from(key / block_keys * block_keys, block_keys);
      for (int c = 0; c < width_; ++c)
        values.row(c)[key % block_keys] = own[job_.attention.channels + c];
    }
    for (std::int64_t first = patch.queries.begin; first < patch.queries.end;
         first += block_queries) {
      run_block({first, std::min(first + block_queries, patch.queries.end)}, patch.keys, head);
    }
  }

 private:
  Matrix keys_from(std::int64_t key) const { return {keys_.data() + key * width_, width_, width_}; }
  Matrix values_from(std::int64_t key, int count) const {
    return {values_.data() + key * width_, block_keys, count};
  }
  std::int64_t row_at(std::int64_t place) const { return *job_.order.indices(place); }
  const float* part(std::int64_t place, int head) const {
    return job_.x.row(row_at(place)) + std::int64_t{head} * width_;
  }

  void run_block(Range queries, Range keys, int head) {
    const int columns = padded(static_cast<int>(queries.size()));
    const Matrix scores{scores_.data(), columns, columns};
    const Matrix results{results_.data(), columns, columns};
    for (int column = 0; column < columns; ++column) {
      const float* own = part(std::min(queries.begin + column, queries.end - 1), head);
      for (int c = 0; c < width_; ++c) {
        queries_.data()[c * columns + column] = own[c] * (job_.attention.alpha * to_powers_of_two);
      }
    }
    const Matrix terms{terms_.data(), columns, columns};
    alignas(64) std::array<float, block_queries> tops{};
    tops.fill(std::numeric_limits<float>::lowest());
    std::fill(results.data, results.row(width_ + 1), 0.F);
    for (std::int64_t first = 0; first < keys.size(); first += block_keys) {
      const auto count = static_cast<int>(std::min<std::int64_t>(block_keys, keys.size() - first));
      multiply(keys_from(first), count, queries_.data(), scores);
      if (!job_.attention.weights.empty())
        add_table(queries, {keys.begin + first, keys.begin + first + count}, head, scores);
      set_.rows->weigh_columns(scores, count, tops.data(), results, width_ + 1);
      multiply(values_from(first, count), width_, scores.data, terms);
      set_.rows->binary(Binary::add, results, terms, results, width_);
    }
    const float* totals = results.row(width_);
    for (int column = 0; column < queries.size(); ++column) {
      float* own = job_.y.row(row_at(queries.begin + column)) + std::int64_t{head} * width_;
      for (int c = 0; c < width_; ++c) own[c] = results.row(c)[column] / totals[column];
    }
  }

  void multiply(Matrix x, int rows, const float* matrix, Matrix y) const {
    multiply_by_matrix({.x = x, .rows = rows, .bias = no_bias_.data(), .y = y}, matrix, set_);
  }

  void add_table(Range queries, Range keys, int head, Matrix scores) const {
    const Operation& attention = job_.attention;
    const int reach = table_reach(attention);
    const float* table = attention.weights.begin() + head;
    const auto entry = [&](std::int64_t axis, int distance) {
      return table[(axis * (2 * reach + 1) + reach + std::clamp(distance, -reach, reach)) *
                   attention.heads];
    };
    std::array<voxel_keys::Place, block_queries> places{};
    for (int column = 0; column < queries.size(); ++column) {
      places[column] = job_.grid.place(row_at(queries.begin + column));
    }
    for (int key = 0; key < keys.size(); ++key) {
      const voxel_keys::Place from = job_.grid.place(row_at(keys.begin + key));
      for (int column = 0; column < queries.size(); ++column) {
        const voxel_keys::Place& to = places[column];
        scores.row(key)[column] +=
            to_powers_of_two *
            (entry(0, to.x - from.x) + entry(1, to.y - from.y) + entry(2, to.z - from.z));
      }
    }
  }

  const AttentionJob& job_;
  const InstructionSet& set_;
  int width_;
  Buffer<float> keys_;
  Buffer<float> values_;  ///< Transposed, as are the next four.
  Buffer<float> queries_;
  Buffer<float> scores_;
  Buffer<float> results_;  ///< With a last row for the totals of the weights.
  Buffer<float> terms_;
  Buffer<float> no_bias_;
};

}  // namespace

void run_attention(const AttentionJob& job, const InstructionSet& set, ThreadPool& pool) {
  const std::vector<std::int64_t>& starts = job.grid.starts();
  std::vector<Patch> patches;
  std::int64_t most_keys = 0;
  for (std::size_t cloud = 0; cloud + 1 < starts.size(); ++cloud) {
    const std::int64_t end = starts[cloud + 1];
    const std::int64_t size = std::min<std::int64_t>(job.attention.patch, end - starts[cloud]);
    most_keys = std::max(most_keys, size);
    for (std::int64_t first = starts[cloud]; first < end; first += size) {
      const std::int64_t last = std::min(first + size, end);
      patches.push_back({{first, last}, {last - size, last}});
    }
  }
  std::vector<HeadWorker> workers;
  workers.reserve(pool.threads());
  for (int i = 0; i < pool.threads(); ++i)
    workers.emplace_back(job, set, static_cast<int>(most_keys));
  const int heads = job.attention.heads;
  pool.for_each(std::ssize(patches) * heads, [&](std::int64_t task, int thread) {
    workers[thread].run(patches[task / heads], static_cast<int>(task % heads));
  });
}

}  // namespace pointmill::cpu
