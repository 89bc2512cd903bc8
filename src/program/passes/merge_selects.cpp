// Collapses chains of concats, slices and shuffles, and moves a slice up into the layer that made
// its channels, so that the others are never computed.

#include <algorithm>

#include "program/passes/passes.h"

namespace pointmill {
namespace {

Numbers pick_rows(const Numbers& numbers, const std::vector<int>& picks, std::size_t channels) {
  const std::size_t width = numbers.size() / channels;
  std::vector<float> picked;
  for (const int pick : picks) {
    picked.insert(picked.end(), numbers.begin() + pick * width,
                  numbers.begin() + (pick + 1) * width);
  }
  return picked;
}

Replacement move_up(Rewriter& builder, const Operation& select) {
  const ValueId source = select.operands[0];
  Operation layer = builder[source];
  const bool per_channel = layer.kind == OpKind::unary || layer.kind == OpKind::affine;
  if (select.operands.size() > 1 || !builder.used_once(source) ||
      select.channels > layer.channels || (!per_channel && layer.kind != OpKind::linear)) {
    return {};
  }
  if (per_channel) layer.operands[0] = builder.select(layer.operands, select.picks);
  layer.weights = pick_rows(layer.weights, select.picks, layer.channels);
  layer.bias = pick_rows(layer.bias, select.picks, layer.channels);
  layer.channels = select.channels;
  return builder.append(std::move(layer));
}

}  // namespace

Rewritten merge_selects(const Program& program) {
  return rewrite(program, [](Rewriter& builder, const Operation& select) -> Replacement {
    if (select.kind != OpKind::select) return {};
    std::vector<Pick> picks = picks_of(builder.program(), select);
    bool simpler = is_whole_value(builder.program(), picks);
    for (const ValueId part : select.operands) {
      simpler = simpler || std::ranges::count(picks, part, &Pick::value) == 0;
      if (builder[part].kind != OpKind::select) continue;
      const std::vector<Pick> inner = picks_of(builder.program(), part);
      for (Pick& pick : picks) {
        if (pick.value == part) pick = inner[pick.channel];
      }
      simpler = true;
    }
    return simpler ? builder.pick(picks) : move_up(builder, select);
  });
}

}  // namespace pointmill
