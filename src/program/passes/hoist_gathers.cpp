// Moves a linear before a gather or an interpolation, so that it runs once for each row and not
// once for each time that the row is taken.

#include "program/passes/passes.h"

namespace pointmill {
namespace {

// Up to this width a product is one step. Positions are that narrow, and their differences would
// lose digits if they were taken after a product.
constexpr int most_left_in_place = 16;

bool pays_to_hoist(const Program& program, const Operation& lookup) {
  return (lookup.kind == OpKind::gather || lookup.kind == OpKind::interpolate) &&
         lookup.channels > most_left_in_place &&
         nominal_rows(program, program[lookup.operands[0]].rows) <
             nominal_rows(program, lookup.rows);
}

// The bias stays, since an index that names no row gives zeros.
ValueId hoist_linear(Rewriter& builder, const Operation& linear) {
  Operation lookup = builder[linear.operands[0]];
  lookup.operands[0] = builder.linear(lookup.operands[0], linear.weights);
  lookup.channels = linear.channels;
  const ValueId taken = builder.append(std::move(lookup));
  if (linear.bias.empty()) return taken;
  return builder.affine(taken, std::vector(linear.channels, 1.0F), linear.bias);
}

// W (neighbour - own) becomes W neighbour - W own, which split_linears then takes apart.
Replacement expand_differences(Rewriter& builder, const Operation& linear) {
  const Program& program = builder.program();
  std::vector<Pick> picks = picks_of(program, linear.operands[0]);
  const std::size_t depth = picks.size();
  std::vector<std::size_t> negated;
  for (std::size_t column = 0; column < depth; ++column) {
    const Operation& difference = program[picks[column].value];
    if (difference.kind != OpKind::binary || difference.binary != Binary::subtract) continue;
    const Operation& own = program[difference.operands[1]];
    if (!pays_to_hoist(program, program[difference.operands[0]]) || own.kind != OpKind::broadcast ||
        own.channels != difference.channels) {
      continue;
    }
    picks[column].value = difference.operands[0];
    picks.push_back({difference.operands[1], picks[column].channel});
    negated.push_back(column);
  }
  if (negated.empty()) return {};
  std::vector<float> weights;
  for (const float* row = linear.weights.begin(); row != linear.weights.end(); row += depth) {
    weights.insert(weights.end(), row, row + depth);
    for (const std::size_t column : negated) weights.push_back(-row[column]);
  }
  return builder.linear(builder.pick(picks), std::move(weights), linear.bias);
}

}  // namespace

Rewritten hoist_gathers(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& linear) -> Replacement {
    if (linear.kind != OpKind::linear) return {};
    if (!pays_to_hoist(builder.program(), builder[linear.operands[0]])) {
      return expand_differences(builder, linear);
    }
    return hoist_linear(builder, linear);
  });
}

}  // namespace pointmill
