#include "precision/plan.h"

#include <cmath>

#include "base/fail.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill {
namespace {

double norm_of(const Numbers& weights) {
  double sum = 0;
  for (const double weight : weights) sum += std::isfinite(weight) ? weight * weight : 0;
  return std::sqrt(sum);
}

}  // namespace

std::vector<ValueId> products_of(const Program& program) {
  std::vector<ValueId> products;
  for (ValueId value = 0; value < program.size(); ++value) {
    if (is_product(program[value])) products.push_back(value);
  }
  return products;
}

Plan empty_plan(const Program& program) {
  Plan plan;
  for (const ValueId value : products_of(program)) {
    const Operation& product = program[value];
    plan.push_back({.node = product.name,
                    .per_point = product.rows != cloud_rows,
                    .is_linear = product.kind == OpKind::linear,
                    .inputs = program[input_of(program, product)].channels,
                    .outputs = product.channels,
                    .weight_norm = norm_of(product.weights)});
  }
  return plan;
}

bool matches(std::string_view pattern, std::string_view name) {
  // Whether the pattern so far matches each start of the name.
  std::vector<bool> reached(name.size() + 1);
  reached[0] = true;
  for (const char sign : pattern) {
    std::vector<bool> next(reached.size());
    next[0] = sign == '*' && reached[0];
    for (std::size_t i = 0; i < name.size(); ++i) {
      next[i + 1] =
          sign == '*' ? reached[i + 1] || next[i] : reached[i] && (sign == '?' || sign == name[i]);
    }
    reached = std::move(next);
  }
  return reached.back();
}

void apply_pins(Plan& plan, const std::vector<Pin>& pins) {
  for (const Pin& pin : pins) {
    bool matched = false;
    for (PlannedLayer& layer : plan) {
      if (!matches(pin.pattern, layer.node)) continue;
      if (!layer.is_linear && is_8_bit(pin.precision)) continue;
      layer.precision = pin.precision;
      layer.reason = "pinned";
      matched = true;
    }
    if (matched) continue;
    fail("the pin '{}' matches no layer that can be {}; build without it to see the layers' names",
         pin.pattern, to_string(pin.precision));
  }
}

}  // namespace pointmill
