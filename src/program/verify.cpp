#include "program/verify.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/fail.h"
#include "program/precision.h"

namespace pointmill {
namespace {

// Back ends lay the operands of a select side by side.
constexpr std::size_t max_selected_from = std::size_t{16} * max_channels;

void require(const Operation& operation, bool holds, std::string_view fault) {
  if (!holds) fail("operation '{}' is malformed: {}", operation.name, fault);
}

bool takes_operands(OpKind kind, std::size_t count) {
  switch (kind) {
    case OpKind::input:
    case OpKind::constant:
    case OpKind::count: return count == 0;
    case OpKind::binary:
    case OpKind::transform: return count == 2;
    case OpKind::select: return count > 0;
    default: return count == 1;
  }
}

bool rows_fit(const Program& program, const Operation& operation) {
  const auto rows_of = [&](int operand) { return program[operation.operands[operand]].rows; };
  const RowSetId parent = program.parent(operation.rows);
  switch (operation.kind) {
    case OpKind::count:
      return operation.counted >= 0 && operation.counted < std::ssize(program.row_sets) &&
             program.parent(operation.counted) == operation.rows;
    case OpKind::reduce: return program.parent(rows_of(0)) == operation.rows;
    case OpKind::broadcast: return rows_of(0) == parent;
    case OpKind::transform: return rows_of(0) == operation.rows && rows_of(1) == parent;
    default:
      return std::ranges::all_of(operation.operands, [&](ValueId operand) {
        return program[operand].rows == operation.rows;
      });
  }
}

bool channels_fit(const Program& program, const Operation& operation) {
  const auto width = [&](std::size_t operand) {
    return static_cast<std::size_t>(program[operation.operands[operand]].channels);
  };
  const auto channels = static_cast<std::size_t>(operation.channels);
  switch (operation.kind) {
    case OpKind::input: return true;
    case OpKind::constant: return operation.bias.size() == channels;
    case OpKind::count:
    case OpKind::channel_reduce: return channels == 1;
    case OpKind::linear:
      return operation.weights.size() == channels * width(0) &&
             operation.scales.size() == (is_8_bit(operation.precision) ? channels : 0) &&
             (operation.bias.empty() || operation.bias.size() == channels);
    case OpKind::affine:
      return width(0) == channels && operation.weights.size() == channels &&
             operation.bias.size() == channels;
    case OpKind::binary:
      return std::max(width(0), width(1)) == channels &&
             (width(0) == width(1) || std::min(width(0), width(1)) == 1);
    case OpKind::select: {
      std::size_t total = 0;
      for (std::size_t part = 0; part < operation.operands.size(); ++part) total += width(part);
      return operation.picks.size() == channels && total <= max_selected_from &&
             std::ranges::all_of(operation.picks, [&](int pick) {
               return pick >= 0 && static_cast<std::size_t>(pick) < total;
             });
    }
    case OpKind::transform: return width(1) == width(0) * channels;
    default: return width(0) == channels;
  }
}

}  // namespace

void verify_operation(const Program& program, const Operation& operation, ValueId position) {
  if (operation.channels < 1 || operation.channels > max_channels) {
    fail("operation '{}' has {} channels; the limit is 1 to {}", operation.name, operation.channels,
         max_channels);
  }
  require(operation, operation.rows >= 0 && operation.rows < std::ssize(program.row_sets),
          "its row set does not exist");
  require(operation, takes_operands(operation.kind, operation.operands.size()),
          "it has the wrong number of operands");
  for (const ValueId operand : operation.operands) {
    require(operation, operand >= 0 && operand < position, "an operand does not come before it");
  }
  require(operation, rows_fit(program, operation), "its operands are on the wrong row sets");
  require(operation, channels_fit(program, operation),
          "the widths of its operands and weights disagree");
  require(operation, !is_8_bit(operation.precision) || operation.kind == OpKind::linear,
          "only a linear can have 8 bits");
  require(operation,
          operation.kind != OpKind::rounded ||
              (operation.format != NumberFormat::e8m0 && operation.block >= 0),
          "it rounds to a format of scales, or in blocks of a negative size");
}

void verify(const Program& program) {
  for (ValueId value = 0; value < program.size(); ++value) {
    verify_operation(program, program[value], value);
  }
  if (program.inputs.empty() || program[program.inputs[0]].rows != point_rows) {
    fail("the model has no input with a row for each point");
  }
  if (program.outputs.empty()) fail("the model has no outputs");
  for (const Output& output : program.outputs) {
    if (output.value < 0 || output.value >= program.size()) {
      fail("output '{}' names no operation", output.name);
    }
  }
}

void verify_numbers(const Program& program) {
  for (const Operation& linear : program.operations) {
    if (!is_8_bit(linear.precision)) continue;
    const NumberFormat format = format_of(linear.precision);
    const float most = largest(format);
    const auto is_weight = [&](float x) { return std::abs(x) <= most && round_to(format, x) == x; };
    const auto is_scale = [](float x) { return std::isfinite(x) && x > 0; };
    require(linear, std::ranges::all_of(linear.weights, is_weight),
            "a weight is not a number of its format");
    require(linear, std::ranges::all_of(linear.scales, is_scale),
            "a scale is not finite and positive");
    require(linear, linear.input_limit >= 0, "the limit of its input is negative or NaN");
  }
}

}  // namespace pointmill
