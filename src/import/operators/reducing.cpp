#include <algorithm>
#include <cfloat>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"
#include "interpreter/parameters.h"

namespace pointmill::lifting {
namespace {

using Formula = Lifted (*)(const Lifted& x, const Integers& axes);

template <Reduction Kind>
Lifted plain(const Lifted& x, const Integers& axes) {
  return reduce(Kind, x, axes);
}

constexpr Formula sum = plain<Reduction::sum>;

Lifted l1(const Lifted& x, const Integers& axes) { return sum(unary(Unary::abs, x), axes); }
Lifted sum_square(const Lifted& x, const Integers& axes) { return sum(x * x, axes); }
Lifted l2(const Lifted& x, const Integers& axes) { return unary(Unary::sqrt, sum_square(x, axes)); }

Lifted log_sum(const Lifted& x, const Integers& axes) {
  const Lifted result = unary(Unary::log, sum(x, axes));
  return result.rows() == x.rows() ? result : zero_if_empty(result);
}

Lifted log_sum_exp(const Lifted& x, const Integers& axes) {
  // An infinite one, taken from itself, would give NaN.
  const Lifted largest = unary(Unary::clip, reduce(Reduction::max, x, axes), -FLT_MAX, FLT_MAX);
  return largest + log_sum(unary(Unary::exp, x - largest), axes);
}

Lifted product(const Lifted& x, const Integers& axes) {
  Lifted result = x;
  for (const std::int64_t axis : axes) {
    if (has_rows(x.axes[axis])) fail("a product over points or clouds is not supported");
    const Lifted factors = result;
    const std::int64_t size = size_of(factors.axes[axis]);
    if (size == 0 || size > max_channels) fail("a product of {} factors is not supported", size);
    result = take(factors, axis, {0});
    for (std::int64_t at = 1; at < size; ++at) result = result * take(factors, axis, {at});
  }
  return result;
}

Lifted running_sum(const Site& site) {
  const Lifted x = site[0];
  const Integers given = site.call[1].integers();
  if (given.size() != 1) fail("it needs one axis");
  const std::int64_t axis = interpreter::resolve_index(given[0], x.rank());
  require_channels(x, axis, "keeps a running sum along");
  const std::int64_t size = size_of(x.axes[axis]);
  const std::int64_t gap = site.node.integer("exclusive", 0) != 0 ? 1 : 0;
  const std::int64_t direction = site.node.integer("reverse", 0) != 0 ? -1 : 1;
  Shape shape(x.rank() + 1, 1);
  shape[axis] = shape[axis + 1] = size;
  std::vector<float> triangle = interpreter::allocate<float>(shape);
  for (std::int64_t at = 0; at < size * size; ++at) {
    if ((at / size - at % size) * direction >= gap) triangle[at] = 1;
  }
  Lifted terms = x;
  terms.axes.emplace(terms.axes.begin() + axis);
  return reshape(
      contract(terms, lift_constant(site.lifting, {onnx::DataType::float32, shape, triangle}),
               {axis + 1}),
      x.shape());
}

template <Formula Compute>
Lifted reduce_operator(const Site& site) {
  const Lifted x = site[0];
  const Integers axes = interpreter::reduced_axes(site.call, x.axes.size());
  return reshape(Compute(x, axes), interpreter::reduced_shape(site.call, x.shape(), axes));
}

/// A product with the count's inverse may fall just short of a whole number, so this divides.
Lifted mean_of_integers(const Lifted& x, const Integers& axes) {
  return sum(x, axes) / binary(Binary::maximum, sum(binary(Binary::equal, x, x), axes), 1);
}

Lifted mean(const Site& site) {
  return is_floating(site.result_type()) ? reduce_operator<plain<Reduction::mean>>(site)
                                         : reduce_operator<mean_of_integers>(site);
}

template <Formula Compute>
Lifted global_pool(const Site& site) {
  const Lifted x = site[0];
  return Compute(x, count_from(2, x.rank()));
}

Lifted global_lp_pool(const Site& site) {
  const auto order = static_cast<double>(site.node.integer("p", 2));
  const Lifted powers = binary(Binary::power, unary(Unary::abs, site[0]), order);
  return binary(Binary::power, sum(powers, count_from(2, powers.rank())), 1 / order);
}

Lifted top_k(const Site& site) {
  const Lifted x = site[0];
  if (site.call[1].scalar() != 1) fail("it sorts, which is supported only for k = 1");
  return reduce(site.node.integer("largest", 1) != 0 ? Reduction::max : Reduction::min, x,
                {site.call.axis(-1, x.axes.size())});
}

template <Reduction Kind>
Lifted index_of_extreme(const Site& site) {
  const Lifted x = site[0];
  const int axis = site.call.axis(0, x.axes.size());
  require_channels(x, axis, "finds an index along");
  Shape shape(x.rank() - axis, 1);
  shape[0] = size_of(x.axes[axis]);
  // Each hit scores by its position, so that the best score names the first or the last.
  const bool last = site.node.integer("select_last_index", 0) != 0;
  Integers places = count_from(0, shape[0]);
  if (!last) std::ranges::reverse(places);
  const interpreter::Tensor scores(onnx::DataType::int64, shape, places);
  const Lifted hits = binary(Binary::equal, x, reduce(Kind, x, {axis}));
  const Lifted best = reduce(Reduction::max, hits * lift_constant(site.lifting, scores), {axis});
  return reshape(last ? best : static_cast<double>(shape[0] - 1) - best,
                 interpreter::reduced_shape(site.call, x.shape(), {axis}));
}

}  // namespace

Operators reducing_operators() {
  return {
      {"ArgMax", index_of_extreme<Reduction::max>},
      {"ArgMin", index_of_extreme<Reduction::min>},
      {"CumSum", running_sum},
      {"GlobalAveragePool", global_pool<plain<Reduction::mean>>},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool<plain<Reduction::max>>},
      {"ReduceL1", reduce_operator<l1>},
      {"ReduceL2", reduce_operator<l2>},
      {"ReduceLogSum", reduce_operator<log_sum>},
      {"ReduceLogSumExp", reduce_operator<log_sum_exp>},
      {"ReduceMax", reduce_operator<plain<Reduction::max>>},
      {"ReduceMean", mean},
      {"ReduceMin", reduce_operator<plain<Reduction::min>>},
      {"ReduceProd", reduce_operator<product>},
      {"ReduceSum", reduce_operator<sum>},
      {"ReduceSumSquare", reduce_operator<sum_square>},
      {"TopK", top_k},
  };
}

}  // namespace pointmill::lifting
