// Splits a linear over a concat into a sum of linears over its parts. The concat is then never
// formed, and the part that is the same for a whole cloud becomes a bias computed once for it.

#include <algorithm>
#include <map>
#include <ranges>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

// For each source channel, the linear's columns that read it.
using Term = std::map<Pick, std::vector<std::size_t>>;

ValueId build_term(Rewriter& builder, const Operation& linear, const Term& term, Numbers bias) {
  const std::size_t width = linear.weights.size() / linear.channels;
  std::vector<Pick> picks;
  std::vector<double> weights(term.size() * linear.channels);
  for (const auto& [pick, columns] : term) {
    for (std::size_t n = 0; n < static_cast<std::size_t>(linear.channels); ++n) {
      for (const std::size_t column : columns) {
        weights[n * term.size() + picks.size()] += linear.weights[n * width + column];
      }
    }
    picks.push_back(pick);
  }
  return builder.linear(builder.pick(picks), to_numbers(weights), std::move(bias));
}

Replacement split(Rewriter& builder, const Operation& linear) {
  // Terms are keyed by their source. All broadcast parts form one, which comes first.
  constexpr ValueId parent_term = -1;
  std::map<ValueId, Term> terms;
  const std::vector<Pick> picks = picks_of(builder.program(), linear.operands[0]);
  for (std::size_t column = 0; column < picks.size(); ++column) {
    const Pick pick = picks[column];
    if (builder[pick.value].kind == OpKind::broadcast) {
      terms[parent_term][{builder[pick.value].operands[0], pick.channel}].push_back(column);
    } else {
      terms[pick.value][pick].push_back(column);
    }
  }
  const auto& [first_source, first_term] = *terms.begin();
  if (terms.size() == 1 && first_source != parent_term &&
      std::ssize(first_term) < builder[first_source].channels) {
    return {};
  }
  Replacement sum;
  for (const auto& [source, term] : terms) {
    ValueId value = build_term(builder, linear, term, sum ? Numbers() : linear.bias);
    if (source == parent_term) value = builder.broadcast(value, linear.rows);
    sum = sum ? builder.binary(Binary::add, *sum, value) : value;
  }
  return sum;
}

// A convolution over whole values side by side becomes a sum of one over each.
Replacement split_convolution(Rewriter& builder, const Operation& linear) {
  const Operation joined = builder[input_of(builder.program(), linear)];
  const ValueId taps = builder[linear.operands[0]].operands[1];
  int channels = 0;
  for (const ValueId part : joined.operands) channels += builder[part].channels;
  if (joined.kind != OpKind::select ||
      !std::ranges::equal(joined.picks, std::views::iota(0, channels))) {
    return {};
  }
  Replacement sum;
  for (int first = 0; const ValueId part : joined.operands) {
    const int width = builder[part].channels;
    std::vector<float> weights;
    for (std::size_t at = first; at < linear.weights.size(); at += channels) {
      weights.insert(weights.end(), linear.weights.begin() + at,
                     linear.weights.begin() + at + width);
    }
    const ValueId term = builder.linear(builder.window(part, taps), std::move(weights),
                                        sum ? Numbers() : linear.bias);
    sum = sum ? builder.binary(Binary::add, *sum, term) : term;
    first += width;
  }
  return sum;
}

}  // namespace

Rewritten split_linears(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& operation) -> Replacement {
    if (operation.kind == OpKind::linear && taps_of(builder.program(), operation.operands[0]) > 1) {
      return split_convolution(builder, operation);
    }
    // For clouds, a second linear costs more than a concat does.
    const bool applies = operation.kind == OpKind::linear && operation.rows != cloud_rows &&
                         builder[operation.operands[0]].kind == OpKind::select;
    return applies ? split(builder, operation) : std::nullopt;
  });
}

}  // namespace pointmill
