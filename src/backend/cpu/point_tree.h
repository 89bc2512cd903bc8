#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/buffer.h"
#include "backend/cpu/kernels.h"
#include "backend/search_job.h"

namespace pointmill::cpu {

/// A k-d tree over the rows of one cloud, in any number of channels. It only spares a search the
/// rows that cannot matter, so what is found is what comparing every pair would find.
class PointTree {
 public:
  PointTree() = default;
  PointTree(const Level& level, std::int64_t cloud, int channels, const RowKernels& kernels);

  // Indices count from the cloud's start.
  void farthest(int count, std::int32_t* indices) const;
  /// `search` is a `ball` or a `nearest`.
  void neighbours(const Operation& search, const float* query, std::int32_t* indices) const;
  /// The rows, with those that are near each other side by side.
  const std::vector<std::int32_t>& order() const { return order_; }

 private:
  /// Its first child follows it.
  struct Node {
    int begin;
    int end;
    int second_child;  ///< 0 in a leaf.
    int lowest_row;
  };
  class Sampler;
  class Collector;

  float value(int row, int channel) const { return finite_or_zero(rows_[row * stride_ + channel]); }
  int build(int begin, int end);
  /// No row of the node has a lower squared distance.
  float reach(int node, const float* query) const;
  std::uint32_t measure(const Node& leaf, const float* query, float bound, float* distances) const;

  const RowKernels* kernels_ = nullptr;
  const float* rows_ = nullptr;
  std::int64_t stride_ = 0;
  int channels_ = 0;
  std::vector<std::int32_t> order_;
  std::vector<Node> nodes_;
  std::vector<float> boxes_;  ///< The lowest and then the highest values of each node.
  Buffer<float> leaves_;
};

}  // namespace pointmill::cpu
