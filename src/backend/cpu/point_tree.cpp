#include "backend/cpu/point_tree.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "pointmill/interrupt.h"

namespace pointmill::cpu {
namespace {

constexpr float far_away = std::numeric_limits<float>::infinity();

/// Orders by distance, which is never negative, and then by `rank`.
std::uint64_t key_of(float distance, std::uint32_t rank) {
  return std::uint64_t{std::bit_cast<std::uint32_t>(distance)} << 32 | rank;
}

float distance_in(std::uint64_t key) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(key >> 32));
}

}  // namespace

PointTree::PointTree(const Level& level, std::int64_t cloud, int channels,
                     const RowKernels& kernels)
    : kernels_(&kernels),
      rows_(level.row(level.starts[cloud])),
      stride_(level.stride),
      channels_(channels),
      order_(level.starts[cloud + 1] - level.starts[cloud]),
      leaves_(round_up<std::int64_t>(std::ssize(order_), leaf_rows) * channels) {
  std::iota(order_.begin(), order_.end(), 0);
  if (!order_.empty()) build(0, static_cast<int>(order_.size()));
}

int PointTree::build(int begin, int end) {
  const int node = static_cast<int>(nodes_.size());
  const std::span<std::int32_t> rows(&order_[begin], end - begin);
  nodes_.push_back({begin, end, 0, std::ranges::min(rows)});
  boxes_.insert(boxes_.end(), channels_, far_away);
  boxes_.insert(boxes_.end(), channels_, -far_away);
  float* low = &boxes_[std::size_t{2} * node * channels_];
  float* high = low + channels_;
  for (const int row : rows) {
    for (int c = 0; c < channels_; ++c) {
      low[c] = std::min(low[c], value(row, c));
      high[c] = std::max(high[c], value(row, c));
    }
  }
  if (end - begin <= leaf_rows) {
    std::ranges::sort(rows);
    float* leaf = leaves_.data() + std::int64_t{begin} * channels_;
    for (int place = 0; place < end - begin; ++place) {
      for (int c = 0; c < channels_; ++c) leaf[c * leaf_rows + place] = value(rows[place], c);
    }
    return node;
  }
  int axis = 0;
  for (int c = 1; c < channels_; ++c) axis = high[c] - low[c] > high[axis] - low[axis] ? c : axis;
  const int half = round_up((end - begin) / 2, leaf_rows);
  std::ranges::nth_element(rows, rows.begin() + half, {},
                           [&](int row) { return value(row, axis); });
  build(begin, begin + half);
  const int second = build(begin + half, end);
  nodes_[node].second_child = second;
  return node;
}

float PointTree::reach(int node, const float* query) const {
  const float* low = &boxes_[std::size_t{2} * node * channels_];
  const float* high = low + channels_;
  const auto gap = [&](int c) { return query[c] - std::min(std::max(query[c], low[c]), high[c]); };
  // The inner loop has a fixed length, so that the compiler vectorises it.
  std::array<float, 8> sums{};
  int c = 0;
  for (; c + 8 <= channels_; c += 8) {
    for (int i = 0; i < 8; ++i) sums[i] = add_square(sums[i], gap(c + i));
  }
  // Sums in another order than a distance's may round up further than it does.
  float sum = c == 0 ? 0 : std::min(std::reduce(sums.begin(), sums.end()), 1e38F) * 0.9999F;
  for (; c < channels_; ++c) sum = add_square(sum, gap(c));
  return sum;
}

std::uint32_t PointTree::measure(const Node& leaf, const float* query, float bound,
                                 float* distances) const {
  const float* values = leaves_.data() + std::int64_t{leaf.begin} * channels_;
  return kernels_->measure(values, query, channels_, bound, distances) &
         (~0U >> (leaf_rows - (leaf.end - leaf.begin)));
}

/// Keeps each row's distance to the picks, and each node's farthest row.
class PointTree::Sampler {
 public:
  explicit Sampler(const PointTree& tree)
      : tree_(tree), nearest_(tree.order_.size(), far_away), best_(tree.nodes_.size()) {
    for (std::size_t node = 0; node < best_.size(); ++node) {
      best_[node] = key_of(far_away, ~tree.nodes_[node].lowest_row);
    }
  }

  int next() {
    const int row = ~static_cast<int>(best_[0]);
    for (int c = 0; c < tree_.channels_; ++c) pick_[c] = tree_.value(row, c);
    update(0);
    return row;
  }

 private:
  void update(int node) {
    if (tree_.reach(node, pick_.data()) >= distance_in(best_[node])) return;
    const Node& own = tree_.nodes_[node];
    if (own.second_child != 0) {
      update(node + 1);
      update(own.second_child);
      best_[node] = std::max(best_[node + 1], best_[own.second_child]);
      return;
    }
    std::array<float, leaf_rows> distances;
    if (tree_.measure(own, pick_.data(), distance_in(best_[node]), distances.data()) == 0) return;
    std::uint64_t best = 0;
    for (int place = own.begin; place < own.end; ++place) {
      nearest_[place] = std::min(nearest_[place], distances[place - own.begin]);
      best = std::max(best, key_of(nearest_[place], ~tree_.order_[place]));
    }
    best_[node] = best;
  }

  const PointTree& tree_;
  std::array<float, max_coordinates> pick_{};
  std::vector<float> nearest_;
  std::vector<std::uint64_t> best_;
};

void PointTree::farthest(int count, std::int32_t* indices) const {
  std::fill_n(indices, count, -1);
  if (order_.empty()) return;
  Sampler sampler(*this);
  for (int pick = 0; pick < count; ++pick) {
    if (pick % 4096 == 0) InterruptScope::check();
    indices[pick] = sampler.next();
  }
}

/// Keeps the best rows for one query, in order. For a ball, all within it are equally near.
class PointTree::Collector {
 public:
  Collector(const PointTree& tree, const Operation& search, const float* query)
      : tree_(tree),
        by_row_(search.kind == OpKind::ball),
        count_(search.channels),
        bound_(search.alpha) {
    std::transform(query, query + tree.channels_, query_.begin(), finite_or_zero);
  }

  void visit(int node) {
    const Node& own = tree_.nodes_[node];
    if (own.second_child == 0) return take_leaf(own);
    const std::array children{node + 1, own.second_child};
    std::array<std::uint64_t, 2> promises{};
    for (int side = 0; side < 2; ++side) {
      const float distance = tree_.reach(children[side], query_.data());
      promises[side] =
          distance > bound_ ? none : key(distance, tree_.nodes_[children[side]].lowest_row);
    }
    const int first = promises[1] < promises[0] ? 1 : 0;
    for (const int side : {first, 1 - first}) {
      if (promises[side] < worst_) visit(children[side]);
    }
  }

  void write(std::int32_t* indices) const {
    for (int place = 0; place < count_; ++place) {
      indices[place] =
          size_ == 0 ? -1 : static_cast<std::int32_t>(keys_[place < size_ ? place : 0]);
    }
  }

 private:
  static constexpr std::uint64_t none = ~std::uint64_t{0};

  std::uint64_t key(float distance, int row) const { return key_of(by_row_ ? 0 : distance, row); }

  void take_leaf(const Node& leaf) {
    std::array<float, leaf_rows> distances;
    for (std::uint32_t left = tree_.measure(leaf, query_.data(), bound_, distances.data());
         left != 0; left &= left - 1) {
      const int lane = std::countr_zero(left);
      const std::uint64_t found = key(distances[lane], tree_.order_[leaf.begin + lane]);
      if (found >= worst_) continue;
      size_ = std::min(size_ + 1, count_);
      int place = size_ - 1;
      for (; place > 0 && keys_[place - 1] > found; --place) keys_[place] = keys_[place - 1];
      keys_[place] = found;
      if (size_ < count_) continue;
      worst_ = keys_[count_ - 1];
      if (!by_row_) bound_ = distance_in(worst_);
    }
  }

  const PointTree& tree_;
  bool by_row_;
  int count_;
  float bound_;
  int size_ = 0;
  std::uint64_t worst_ = none;
  std::array<float, max_searched_channels> query_;
  std::array<std::uint64_t, max_neighbours> keys_;
};

void PointTree::neighbours(const Operation& search, const float* query,
                           std::int32_t* indices) const {
  Collector collector(*this, search, query);
  if (!nodes_.empty()) collector.visit(0);
  collector.write(indices);
}

}  // namespace pointmill::cpu
