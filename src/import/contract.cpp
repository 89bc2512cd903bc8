#include <algorithm>

#include "import/algebra.h"
#include "import/alignment.h"

namespace pointmill::lifting {
namespace {

/// The channel factors of a product of `x` and a matrix, by which operands have them.
struct Product {
  Slots summed;
  Slots groups;   ///< Both: each group has its own matrix.
  Slots vectors;  ///< Only `x`: these share a matrix.
  Slots outputs;  ///< Only the matrix.
};

std::vector<int> offsets(const Lifted& tensor, std::size_t operand,
                         const std::vector<Slots>& order) {
  Axes factors;
  for (const Slots& slots : order) factors.push_back(order_of(slots, operand));
  return channel_offsets(tensor, flatten(factors));
}

std::vector<int> shifted(std::vector<int> picks, int shift) {
  for (int& pick : picks) pick += shift;
  return picks;
}

/// For a constant matrix, or a cloud's matrix applied to its points.
ValueId apply_matrix(const Lifted& x, const Lifted& matrix, const Product& product) {
  Builder& builder = x.builder();
  const std::vector<int> inputs = offsets(x, 0, {product.summed});
  const std::vector<int> entries = matrix.is_constant()
                                       ? offsets(matrix, 1, {product.outputs, product.summed})
                                       : offsets(matrix, 1, {product.summed, product.outputs});
  const std::vector<int> starts = offsets(x, 0, {product.groups, product.vectors});
  auto start = starts.begin();
  const std::vector<int> groups = offsets(matrix, 1, {product.groups});
  std::vector<ValueId> results;
  for (const int group : groups) {
    const std::vector<int> picks = shifted(entries, group);
    const Numbers weights = matrix.is_constant() ? pick_numbers(matrix, picks) : Numbers();
    const ValueId own = matrix.is_constant() ? -1 : pick_channels(matrix, picks, cloud_rows);
    for (std::size_t vector = 0; vector < starts.size() / groups.size(); ++vector) {
      const ValueId part = pick_channels(x, shifted(inputs, *start++), x.rows());
      results.push_back(own < 0 ? builder.linear(part, weights) : builder.transform(part, own));
    }
  }
  return results.size() == 1 ? results[0] : builder.concat(results);
}

/// For two values on the same rows: a term at a time, so that no value is wider than the result.
ValueId accumulate_terms(const Lifted& x, const Lifted& y, const Product& product) {
  Builder& builder = x.builder();
  const std::vector<Slots> kept{product.groups, product.vectors, product.outputs};
  const std::vector<int> x_picks = offsets(x, 0, kept);
  const std::vector<int> y_picks = offsets(y, 1, kept);
  const std::vector<int> x_terms = offsets(x, 0, {product.summed});
  const std::vector<int> y_terms = offsets(y, 1, {product.summed});
  ValueId total = -1;
  for (std::size_t term = 0; term < x_terms.size(); ++term) {
    const ValueId left = pick_channels(x, shifted(x_picks, x_terms[term]), x.rows());
    const ValueId right = pick_channels(y, shifted(y_picks, y_terms[term]), x.rows());
    const ValueId both = builder.binary(Binary::multiply, left, right);
    total = term == 0 ? both : builder.binary(Binary::add, total, both);
  }
  return total;
}

/// The axes of a value whose channels run over groups, vectors and outputs, in that order.
Axes result_axes(const Slots& slots, const Product& product, const Integers& summed,
                 std::int64_t rank) {
  std::int64_t vector_stride = size_of(order_of(product.outputs, 1));
  std::int64_t group_stride = vector_stride * size_of(order_of(product.vectors, 0));
  std::int64_t output_stride = 1;
  Axes axes(rank);
  for (auto slot = slots.rbegin(); slot != slots.rend(); ++slot) {
    Factor factor = slot->factor;
    if (factor.role == Role::channel) {
      if (std::ranges::count(summed, slot->axis) > 0) continue;
      std::int64_t& stride =
          slot->varies(0) ? (slot->varies(1) ? group_stride : vector_stride) : output_stride;
      factor.stride = stride;
      stride *= factor.size;
    }
    axes[slot->axis].insert(axes[slot->axis].begin(), factor);
  }
  return axes;
}

/// The better an operand serves as the matrix, the higher.
int matrix_rank(const Lifted& x) { return x.is_constant() ? 2 : (x.rows() == cloud_rows ? 1 : 0); }

}  // namespace

Lifted contract(const Lifted& x, const Lifted& y, const Integers& axes) {
  if (matrix_rank(x) > matrix_rank(y)) return contract(y, x, axes);
  const Slots slots = align({x, y});
  Product product;
  for (const Slot& slot : channel_slots(slots)) {
    if (std::ranges::count(axes, slot.axis) > 0) {
      product.summed.push_back(slot);
    } else if (slot.varies(0)) {
      (slot.varies(1) ? product.groups : product.vectors).push_back(slot);
    } else {
      product.outputs.push_back(slot);
    }
  }
  // Channels are summed here. What remains in `axes` after that is pooled.
  const bool has_matrix = y.is_constant() || x.rows() != y.rows();
  const bool widens = y.is_constant() && !product.outputs.empty() && product.groups.empty() &&
                      product.vectors.empty();
  const Axes kept = result_axes(slots, product, axes, x.rank());
  const bool few_results =
      size_of(only(Role::channel, flatten(kept))) <= size_of(order_of(product.summed, 0));
  Lifted result{x.lifting, kept};
  if (product.summed.empty() ? !widens : !has_matrix && few_results) {
    result = scale(Binary::multiply, x, y);
  } else {
    result.value = has_matrix ? apply_matrix(x, y, product) : accumulate_terms(x, y, product);
  }
  if (x.tally == Tally::divided_by_count || y.tally == Tally::divided_by_count) {
    result.tally = Tally::divided_by_count;
  } else if (has_matrix && !product.summed.empty() &&
             (x.tally == Tally::sum) != (y.tally == Tally::sum)) {
    // A product with a sum over the points is still such a sum, as in linear attention.
    result.tally = Tally::sum;
    result.terms_per_point = (x.tally == Tally::sum ? x : y).terms_per_point;
  }
  return reduce(Reduction::sum, result, axes);
}

}  // namespace pointmill::lifting
