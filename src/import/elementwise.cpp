#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/alignment.h"
#include "import/movement.h"

namespace pointmill::lifting {
namespace {

std::optional<double> single_number(const Lifted& x) {
  if (!x.is_constant() || x.numbers.empty()) return {};
  const auto same = [&](float number) { return number == x.numbers[0]; };
  return std::ranges::all_of(x.numbers, same) ? std::optional<double>(x.numbers[0]) : std::nullopt;
}

/// `x` times `factor`, if the factor is one that the export's number of points explains.
std::optional<Lifted> scale_by_count(const Lifted& x, double factor) {
  Lifting& lifting = *x.lifting;
  const auto is = [factor](double value) { return std::abs(factor / value - 1) < 2e-7; };
  const auto terms = static_cast<double>(x.terms_per_point);
  const double total = static_cast<double>(lifting.points.size) * terms;
  const auto count = [&] {
    return terms == 1 ? point_count(lifting) : point_count(lifting) * terms;
  };
  const auto tallied = [&](Lifted result, Tally tally) {
    result.tally = tally;
    result.terms_per_point = x.terms_per_point;
    return result;
  };
  if (x.tally == Tally::sum) {
    if (is(1 / total)) return tallied(zero_if_empty(x / count()), Tally::mean);
    if (is(terms / total)) return zero_if_empty(x / point_count(lifting));
    if (is(1 / (total - 1))) return x / (count() - 1);
  } else if (x.tally == Tally::mean) {
    if (is(total)) return tallied(x * count(), Tally::sum);
    if (is(total / (total - 1))) return x * count() / (count() - 1);
  } else if (x.tally == Tally::none && x.rows() == point_rows && is(1 / total)) {
    // It stays literal unless a sum over the points follows.
    return tallied(x * factor, Tally::divided_by_count);
  }
  return {};
}

}  // namespace

Lifted unary(Unary function, const Lifted& x, float alpha, float beta) {
  // Such a function may sit between the stages of a max, since it commutes with them.
  const bool commutes =
      (x.pending == Reduction::max || x.pending == Reduction::min) && never_falls(function, alpha);
  if (!commutes) require_whole(x);
  Lifted result = x.with(x.builder().unary(function, dense(x), alpha, beta), x.axes);
  result.pending = x.pending;
  result.pending_since = x.pending_since;
  return result;
}

Lifted binary(Binary function, const Lifted& x, const Lifted& y) {
  const Slots slots = align({x, y});
  const Slots channels = channel_slots(slots);
  const auto operand = [&](const Lifted& tensor, std::size_t index) {
    const Axis order = order_of(channels, index);
    const Axis needed = has(Role::channel, order) ? order : Axis();
    return pick_channels(tensor, channel_offsets(tensor, needed), std::max(x.rows(), y.rows()));
  };
  const ValueId first = operand(x, 0);
  const ValueId second = operand(y, 1);
  return x.with(x.builder().binary(function, first, second),
                axes_of(slots, std::max(x.rank(), y.rank())));
}

Lifted binary(Binary function, const Lifted& x, double y) {
  return binary(function, x, scalar(*x.lifting, y));
}

Lifted where(const Lifted& condition, const Lifted& x, const Lifted& y) {
  return binary(Binary::keep, x, condition) + binary(Binary::keep, y, 1 - condition);
}

Lifted truncate(const Lifted& x) {
  return unary(Unary::sign, x) * unary(Unary::floor, unary(Unary::abs, x));
}

Lifted wrapped(const Lifted& x, onnx::DataType type) {
  if (size_in_bits(type) > 16) return x;
  const double count = std::ldexp(1.0, size_in_bits(type));
  return x - unary(Unary::floor, x / count + (is_signed_integer(type) ? 0.5 : 0)) * count;
}

Lifted scale(Binary function, const Lifted& x, const Lifted& y) {
  if (function == Binary::multiply && x.is_constant() && !y.is_constant()) {
    return scale(function, y, x);
  }
  if (const std::optional<double> number = single_number(y)) {
    if (*number == 1) return expand(x, y.shape());
    if (!x.lifting->points.dynamic) {
      const auto scaled = scale_by_count(x, function == Binary::divide ? 1 / *number : *number);
      if (scaled) return expand(*scaled, y.shape());
    }
  }
  return binary(function, x, y);
}

Lifted zero_if_empty(const Lifted& x) { return binary(Binary::keep, x, point_count(*x.lifting)); }

}  // namespace pointmill::lifting
