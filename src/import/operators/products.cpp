#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"
#include "interpreter/equation.h"

namespace pointmill::lifting {
namespace {

using interpreter::batch_letters;
using interpreter::contains;

/// A tensor with a letter for each axis.
struct Term {
  Lifted tensor;
  std::string letters;
};

/// Has `term`'s axes in the order of `letters`, and size 1 for a letter that it lacks.
Lifted arrange(const Term& term, const std::string& letters) {
  Integers order;
  for (const char letter : letters) {
    const std::size_t axis = term.letters.find(letter);
    order.push_back(axis == std::string::npos ? -1 : static_cast<std::int64_t>(axis));
  }
  return transpose(term.tensor, order);
}

Lifted einsum(const std::vector<Term>& terms, const std::string& result) {
  std::string letters = result;
  for (const Term& term : terms) {
    for (const char letter : term.letters) {
      if (std::ranges::count(term.letters, letter) > 1) fail("diagonals are not supported");
      if (!contains(letters, letter)) letters += letter;
    }
  }
  // The axes that can be summed once the terms before `next` are in.
  const auto finished = [&](std::size_t next) {
    Integers axes = count_from(std::ssize(result), std::ssize(letters));
    for (std::size_t term = next; term < terms.size(); ++term) {
      std::erase_if(axes, [&](auto axis) { return contains(terms[term].letters, letters[axis]); });
    }
    return axes;
  };
  Lifted total = reduce(Reduction::sum, arrange(terms[0], letters), finished(1));
  for (std::size_t term = 1; term < terms.size(); ++term) {
    total = contract(total, arrange(terms[term], letters), finished(term + 1));
  }
  total.axes.resize(result.size());
  return total;
}

/// `x_matrix` and `y_matrix` name the last axes, among them the 'k' that is summed.
Lifted multiply(const Lifted& x, const std::string& x_matrix, const Lifted& y,
                const std::string& y_matrix) {
  const std::int64_t x_batch = x.rank() - std::ssize(x_matrix);
  const std::int64_t y_batch = y.rank() - std::ssize(y_matrix);
  const Term left{x, batch_letters(x_batch) + x_matrix};
  const Term right{y, batch_letters(y_batch) + y_matrix};
  if (x.shape()[left.letters.find('k')] != y.shape()[right.letters.find('k')]) {
    throw interpreter::ShapeError(fmt::format("shapes {} and {} do not multiply",
                                              interpreter::to_string(x.shape()),
                                              interpreter::to_string(y.shape())));
  }
  std::string result = batch_letters(std::max(x_batch, y_batch)) + x_matrix + y_matrix;
  std::erase(result, 'k');
  return einsum({left, right}, result);
}

Lifted matmul(const Site& site) {
  const Lifted x = site[0];
  const Lifted y = site[1];
  return multiply(x, x.rank() == 1 ? "k" : "mk", y, y.rank() == 1 ? "k" : "kn");
}

Lifted gemm(const Site& site) {
  const onnx::Node& node = site.node;
  const auto times = [&](const Lifted& x, std::string_view attribute) {
    return scale(Binary::multiply, x, scalar(site.lifting, node.real(attribute, 1)));
  };
  const Lifted left = site[0];
  const char* matrix = node.integer("transA", 0) != 0 ? "km" : "mk";
  const Lifted product = times(multiply(left, left.rank() == 1 ? "k" : matrix, site[1],
                                        node.integer("transB", 0) != 0 ? "nk" : "kn"),
                               "alpha");
  return site.has(2) && node.real("beta", 1) != 0 ? product + times(site[2], "beta") : product;
}

/// Queries or keys have to be the same for all points of a cloud, as in attention pooling.
Lifted attention(const Site& site) {
  const onnx::Node& node = site.node;
  for (std::size_t input = 3; input < site.inputs.size(); ++input) {
    if (site.has(input))
      fail("masks and caches are not supported; export it with opset 22 or lower");
  }
  if (node.integer("is_causal", 0) != 0) fail("it is causal, so it depends on point order");
  if (node.integer("left_window_size", -1) >= 0 || node.integer("right_window_size", -1) >= 0) {
    fail("it has a sliding window, so it depends on point order");
  }
  if (node.real("softcap", 0) != 0) fail("softcap is not supported");
  const auto by_heads = [&](std::size_t input, std::string_view attribute) {
    Lifted x = site[input];
    if (x.rank() == 4) return x;
    const Shape shape = x.shape();
    const std::int64_t heads = node.integer(attribute, 0);
    if (x.rank() != 3 || heads < 1)
      fail("its inputs need four axes, or three and a number of heads");
    return transpose(reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
  };
  const Lifted queries = by_heads(0, "q_num_heads");
  const float usual = 1 / std::sqrt(static_cast<float>(size_of(queries.axes[3])));
  const Lifted scores =
      multiply(queries, "mk", by_heads(1, "kv_num_heads"), "nk") * node.real("scale", usual);
  const Lifted powers = unary(Unary::exp, scores - reduce(Reduction::max, scores, {3}));
  Lifted result = multiply(powers / reduce(Reduction::sum, powers, {3}), "mk",
                           by_heads(2, "kv_num_heads"), "kn");
  if (site.value(0).shape().size() == 4) return result;
  const Shape shape = result.shape();
  return reshape(transpose(result, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Lifted einsum_operator(const Site& site) {
  std::vector<Term> terms;
  Integers ranks;
  for (std::size_t input = 0; input < site.inputs.size(); ++input) {
    terms.push_back({site[input], ""});
    ranks.push_back(terms.back().tensor.rank());
  }
  const interpreter::Equation equation = interpreter::equation_of(site.node, ranks);
  for (std::size_t at = 0; at < terms.size(); ++at) terms[at].letters = equation.terms[at];
  return einsum(terms, equation.result);
}

}  // namespace

Operators product_operators() {
  return {
      {"Attention", attention}, {"Einsum", einsum_operator}, {"Gemm", gemm}, {"MatMul", matmul}};
}

}  // namespace pointmill::lifting
