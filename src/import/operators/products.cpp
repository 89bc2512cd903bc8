#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/movement.h"
#include "import/site.h"

namespace pointmill::lifting {
namespace {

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

/// Letters for broadcast axes, counted from the last. They are control codes, which no equation
/// has.
std::string batch_letters(std::int64_t count) {
  if (count < 0 || count >= ' ') fail("an operand has the wrong number of axes");
  std::string letters;
  for (auto letter = static_cast<char>(count); letter > 0; --letter) letters += letter;
  return letters;
}

bool contains(const std::string& letters, char letter) {
  return letters.find(letter) != std::string::npos;
}

Lifted einsum(const std::vector<Term>& terms, const std::string& result) {
  std::string letters = result;
  for (const Term& term : terms) {
    if (std::ssize(term.letters) != term.tensor.rank()) {
      fail("an operand has the wrong number of axes");
    }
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
  const Lifted product = times(multiply(site[0], node.integer("transA", 0) != 0 ? "km" : "mk",
                                        site[1], node.integer("transB", 0) != 0 ? "nk" : "kn"),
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

/// Puts `count` batch letters in place of "...".
std::string spell_out(std::string letters, std::int64_t count) {
  const std::size_t dots = letters.find("...");
  return dots == std::string::npos ? letters : letters.replace(dots, 3, batch_letters(count));
}

Lifted einsum_operator(const Site& site) {
  std::string equation = site.node.text("equation", "");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ",";
  std::vector<Term> terms;
  std::int64_t batch = 0;
  for (std::size_t start = 0; start < left.size(); start = left.find(',', start) + 1) {
    const std::string letters = left.substr(start, left.find(',', start) - start);
    const Lifted tensor = site[terms.size()];
    const std::int64_t unnamed = tensor.rank() + 3 - std::ssize(letters);
    if (contains(letters, '.')) batch = std::max(batch, unnamed);
    terms.push_back({tensor, spell_out(letters, unnamed)});
  }
  if (terms.size() != site.inputs.size()) fail("its equation does not fit its inputs");
  std::string result = arrow == std::string::npos ? "..." : equation.substr(arrow + 2);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(left, letter) == 1) result += letter;
  }
  for (const char letter : result) {
    if (letter != '.' && (!contains(left, letter) || std::ranges::count(result, letter) > 1)) {
      fail("its equation is malformed");
    }
  }
  return einsum(terms, spell_out(result, batch));
}

}  // namespace

Operators product_operators() {
  return {
      {"Attention", attention}, {"Einsum", einsum_operator}, {"Gemm", gemm}, {"MatMul", matmul}};
}

}  // namespace pointmill::lifting
