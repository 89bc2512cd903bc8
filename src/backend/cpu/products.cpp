#include "backend/cpu/products.h"

#include <cmath>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace pointmill::cpu {
namespace {

/// While it lives, subnormals count as 0 on x86, where each can cost a hundred cycles.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned saved_ = _mm_getcsr();
#endif
};

/// A few microseconds of work, which is what handing it to another thread costs.
constexpr std::int64_t least_shared_multiply_adds = 1 << 16;

/// Above this share of values that are not zero, the dense kernel is faster.
constexpr double most_sparse_density = 0.65;

/// About half of what a ReLU gives is zero. Listing the rest takes as long as some 30 columns do.
bool may_skip_zeros(const Program& program, const Operation& linear, const InstructionSet& set) {
  const Operation& x = program[linear.operands[0]];
  const int width = set.products->sparse_width;
  // Zero times infinity is NaN, so it cannot be skipped.
  return linear.precision != Precision::bf16 && width > 0 && x.kind == OpKind::unary &&
         x.unary == Unary::relu && x.channels >= SparseRows::block_depth &&
         linear.channels >= std::max(width, 128) &&
         std::ranges::all_of(linear.weights, [](float weight) { return std::isfinite(weight); });
}

}  // namespace

PackedWeights::PackedWeights(const Program& program, const Operation& linear,
                             const InstructionSet& set)
    : set_(&set),
      bf16_(linear.precision == Precision::bf16),
      panel_width_(bf16_ && set.blocks != nullptr ? BlockUnit::side : set.products->panel_width) {
  const int inputs = program[linear.operands[0]].channels;
  skips_zeros_ = may_skip_zeros(program, linear, set);
  depth_ = bf16_ ? divide_up(inputs, 2) : inputs;
  if (bf16_ && set.blocks != nullptr) depth_ = round_up(depth_, BlockUnit::depth_multiple);
  panels_ = Buffer<float>(std::int64_t{round_up(linear.channels, panel_width_)} * depth_);
  const Buffer<float> pairs(padded(depth_));
  for (std::int64_t column = 0; column < linear.channels; ++column) {
    const float* source = linear.weights.begin() + column * inputs;
    if (bf16_) {
      set.products->round_to_pairs(source, inputs, pairs.data(), depth_);
      source = pairs.data();
    }
    const std::int64_t within = column % panel_width_;
    float* target = panels_.data() + (column - within) * depth_ + within;
    for (std::int64_t k = 0; k < depth_; ++k) target[k * panel_width_] = source[k];
  }
}

// An odd number of cache lines, so that the 32 rows of a block fall in different cache sets.
std::int64_t PackedWeights::pair_stride() const { return padded(depth_) | row_alignment; }

std::int64_t PackedWeights::scratch_size(int rows) const {
  if (skips_zeros_) return 3 * list_capacity(rows);
  return bf16_ ? round_up(rows, BlockUnit::side) * pair_stride() : 0;
}

std::int64_t PackedWeights::list_capacity(int rows) const {
  return std::int64_t{rows} * padded(depth_) + row_alignment;
}

SparseRows PackedWeights::drop_zeros(const Product& product, float* scratch) const {
  const std::int64_t capacity = list_capacity(product.rows);
  SparseRows sparse{scratch, reinterpret_cast<std::int32_t*>(scratch + capacity),
                    reinterpret_cast<std::int32_t*>(scratch + 2 * capacity)};
  set_->products->drop_zeros(product.x, product.rows, sparse);
  return sparse;
}

void PackedWeights::multiply(Product product, float* scratch, ThreadPool* pool) const {
  const ProductKernels& kernels = *set_->products;
  if (bf16_) {
    const Matrix pairs{scratch, pair_stride(), depth_};
    for (int row = 0; row < product.rows; ++row) {
      kernels.round_to_pairs(product.x.row(row), product.x.channels, pairs.row(row), depth_);
    }
    product.x = pairs;
  }
  const SparseRows lists = skips_zeros_ ? drop_zeros(product, scratch) : SparseRows{};
  const bool sparse = skips_zeros_ && lists.count <= most_sparse_density * product.rows * depth_;
  product.weights = panels_.data();
  product.column_step = depth_;
  product.depth_step = panel_width_;

  const auto run_columns = [&](int first, int count) {
    Product part = product;
    part.first_column = first;
    part.end_column = std::min(first + count, product.y.channels);
    [[maybe_unused]] const FlushSubnormals flush;
    if (sparse) return kernels.multiply_sparse(part, lists);
    if (bf16_ && set_->blocks != nullptr) return kernels.multiply_blocks(part, *set_->blocks);
    return bf16_ ? kernels.multiply_pairs(part) : kernels.multiply(part);
  };
  if (pool == nullptr) return run_columns(0, product.y.channels);

  // Whole cache lines, so that no two threads write to one.
  const auto least = divide_up(least_shared_multiply_adds, std::int64_t{depth_} * product.rows);
  const int share = round_up(static_cast<int>(least),
                             sparse ? kernels.sparse_width : std::max(panel_width_, row_alignment));
  pool->for_each(divide_up(product.y.channels, share), [&](std::int64_t index, int /*thread*/) {
    run_columns(static_cast<int>(index) * share, share);
  });
}

void multiply_by_matrix(Product product, const float* matrix, const InstructionSet& set) {
  product.weights = matrix;
  product.column_step = 1;
  product.depth_step = product.y.channels;
  product.end_column = product.y.channels;
  [[maybe_unused]] const FlushSubnormals flush;
  set.products->multiply(product);
}

}  // namespace pointmill::cpu
