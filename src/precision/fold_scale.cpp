#include "precision/fold_scale.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill {
namespace {

using Factors = std::vector<double>;

bool none_negative(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](float number) { return number >= 0; });
}

bool never_negative(const Operation& operation, const std::vector<bool>& known) {
  const auto is_known = [&](ValueId operand) { return known[operand]; };
  const bool all = std::ranges::all_of(operation.operands, is_known);
  switch (operation.kind) {
    case OpKind::constant: return none_negative(operation.bias);
    case OpKind::count:
    case OpKind::softmax: return true;
    case OpKind::affine:
      return all && none_negative(operation.weights) && none_negative(operation.bias);
    case OpKind::select:
    case OpKind::channel_reduce:
    case OpKind::reduce:
    case OpKind::broadcast: return all;
    case OpKind::gather:
    case OpKind::window:
    case OpKind::window_max:
    case OpKind::interpolate: return known[operation.operands[0]];
    case OpKind::unary:
      switch (operation.unary) {
        case Unary::relu:
        case Unary::sigmoid:
        case Unary::softplus:
        case Unary::exp:
        case Unary::sqrt:
        case Unary::abs: return true;
        case Unary::clip: return operation.beta >= 0 && (all || operation.alpha >= 0);
        default: return all && operation.unary == Unary::identity;
      }
    case OpKind::binary:
      switch (operation.binary) {
        case Binary::maximum: return std::ranges::any_of(operation.operands, is_known);
        case Binary::keep: return known[operation.operands[0]];
        default: return all && operation.binary != Binary::subtract;
      }
    default: return false;
  }
}

// Whether f(a * x) is a * f(x) for a positive a.
bool is_homogeneous(Unary function) {
  return function == Unary::identity || function == Unary::relu || function == Unary::leaky_relu ||
         function == Unary::abs;
}

// `numbers` has as many for each factor. False if one is no longer finite.
bool scale_rows(Numbers& numbers, const Factors& factors, float least = 0) {
  if (numbers.empty()) return true;
  std::vector<float> values = numbers.copy();
  const std::size_t depth = values.size() / factors.size();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double scaled = values[i] * factors[i / depth];
    if (!(std::abs(scaled) <= std::numeric_limits<float>::max())) return false;
    values[i] = static_cast<float>(least > 0 ? std::max<double>(scaled, least) : scaled);
  }
  numbers = std::move(values);
  return true;
}

// Whether FP16 holds each scaled row as it is, and with no fewer bits than before.
bool suits_fp16(const Operation& linear, const Factors& factors) {
  const std::size_t depth = linear.weights.size() / factors.size();
  for (std::size_t row = 0; row < factors.size(); ++row) {
    double largest = 0;
    for (const float weight : linear.weights.span().subspan(row * depth, depth)) {
      largest = std::max<double>(largest, std::abs(weight));
    }
    const double scaled = largest * factors[row];
    if (scaled > 0x1p15 || scaled < std::min(largest, 0x1p-10)) return false;
  }
  return true;
}

class Folder {
 public:
  Folder(const Program& program, const std::vector<int>& uses) : program_(program), uses_(uses) {}

  // A list of what is left to do, and not recursion, since chains may be of any length.
  bool fold(ValueId value, const Factors& factors) {
    pending_.emplace_back(value, factors);
    while (!pending_.empty()) {
      const auto [next, own_factors] = std::move(pending_.back());
      pending_.pop_back();
      if (uses_[next] != 1 || !step(next, own_factors)) return false;
    }
    return true;
  }

  std::map<ValueId, Operation> changed;

 private:
  bool step(ValueId value, const Factors& factors) {
    const Operation& operation = program_[value];
    switch (operation.kind) {
      case OpKind::constant:
      case OpKind::affine:
      case OpKind::linear: return absorb(changed[value] = operation, factors);
      case OpKind::unary: return is_homogeneous(operation.unary) && pass(operation, 0, factors);
      case OpKind::reduce:
      case OpKind::gather:
      case OpKind::interpolate:
      case OpKind::broadcast: return pass(operation, 0, factors);
      case OpKind::binary: return through_binary(operation, factors);
      case OpKind::select: return through_select(operation, factors);
      default: return false;
    }
  }

  static bool absorb(Operation& operation, const Factors& factors) {
    if (!scale_rows(operation.bias, factors)) return false;
    if (is_8_bit(operation.precision)) {
      return scale_rows(operation.scales, factors, std::numeric_limits<float>::min());
    }
    const bool may_be_fp16 =
        operation.kind == OpKind::linear &&
        (operation.precision == Precision::fp16 || operation.precision == Precision::automatic);
    return (!may_be_fp16 || suits_fp16(operation, factors)) &&
           scale_rows(operation.weights, factors);
  }

  bool pass(const Operation& operation, int operand, const Factors& factors) {
    pending_.emplace_back(operation.operands[operand], factors);
    return program_[operation.operands[operand]].channels == operation.channels;
  }

  bool through_binary(const Operation& operation, const Factors& factors) {
    switch (operation.binary) {
      case Binary::add:
      case Binary::subtract:
      case Binary::maximum:
      case Binary::minimum: return pass(operation, 0, factors) && pass(operation, 1, factors);
      case Binary::multiply:
      case Binary::divide:
      case Binary::keep: return pass(operation, 0, factors);
      default: return false;
    }
  }

  bool through_select(const Operation& select, const Factors& factors) {
    std::map<ValueId, Factors> parts;
    for (const ValueId part : select.operands) parts[part].resize(program_[part].channels);
    const std::vector<Pick> picks = picks_of(program_, select);
    for (std::size_t channel = 0; channel < picks.size(); ++channel) {
      double& factor = parts[picks[channel].value][picks[channel].channel];
      if (factor != 0 && factor != factors[channel]) return false;
      factor = factors[channel];
    }
    for (auto& [part, own_factors] : parts) {
      std::ranges::replace(own_factors, 0.0, 1.0);
      pending_.emplace_back(part, std::move(own_factors));
    }
    return true;
  }

  const Program& program_;
  const std::vector<int>& uses_;
  std::vector<std::pair<ValueId, Factors>> pending_;
};

}  // namespace

std::vector<bool> find_never_negative(const Program& program) {
  std::vector<bool> known;
  known.reserve(program.operations.size());
  for (const Operation& operation : program.operations) {
    known.push_back(never_negative(operation, known));
  }
  return known;
}

bool fold_scale(Program& program, const std::vector<int>& uses, ValueId value,
                const std::vector<double>& factors) {
  Folder folder(program, uses);
  if (!folder.fold(value, factors)) return false;
  for (auto& [position, operation] : folder.changed) {
    program.operations[position] = std::move(operation);
  }
  return true;
}

}  // namespace pointmill
