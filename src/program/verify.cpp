#include "program/verify.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/fail.h"
#include "batch/voxel_keys.h"
#include "program/analysis.h"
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
    case OpKind::ball:
    case OpKind::nearest:
    case OpKind::gather:
    case OpKind::adjacent:
    case OpKind::window:
    case OpKind::window_max:
    case OpKind::transform: return count == 2;
    case OpKind::attention: return count == 3;
    case OpKind::interpolate: return count == 4;
    case OpKind::select: return count > 0;
    default: return count == 1;
  }
}

// Whether an operand is the numbers, indices or grid that its place calls for.
bool role_fits(const Program& program, const Operation& operation, std::size_t place) {
  const Operation& operand = program[operation.operands[place]];
  const bool is_grid = operand.kind == OpKind::voxels;
  switch (operation.kind) {
    case OpKind::voxels:
    case OpKind::adjacent: {
      const bool is_cells = operand.kind == OpKind::input && operand.rows == point_rows &&
                            operand.channels == 3 && operand.name == cells_input;
      return is_grid || is_cells;
    }
    case OpKind::curve: return is_grid;
    default: break;
  }
  if (operation.kind == OpKind::attention && place == 2) return is_grid;
  if (!is_lookup(operation) || place != 1) return !is_search(operand);
  if (operation.kind == OpKind::attention) return operand.kind == OpKind::curve;
  if (operation.kind >= OpKind::window) return operand.kind == OpKind::adjacent;
  return is_search(operand) && operand.kind < OpKind::voxels;
}

bool taps_fit(int among, int around, int taps) {
  if (among == 0 || around == 0) return among + around == 1 && taps == 1;
  if (among == around) return taps == 27 || taps == 125;
  return (2 * among == around && taps == 8) || (among == 2 * around && (taps == 8 || taps == 1));
}

void verify_attention(const Operation& attention) {
  const int heads = attention.heads;
  if (heads < 1 || attention.channels % heads != 0 ||
      attention.channels / heads > max_head_channels) {
    fail("'{}' cannot have {} heads: they share its {} channels equally, at most {} for each",
         attention.name, heads, attention.channels, max_head_channels);
  }
  if (attention.patch < 1 || attention.patch > max_patch) {
    fail("'{}' has patches of {}; they hold 1 to {}", attention.name, attention.patch, max_patch);
  }
  const std::size_t table = attention.weights.size();
  require(attention,
          table == 0 || table % (6 * std::size_t{1} * heads) == 3 * std::size_t{1} * heads,
          "its table of relative positions has the wrong size");
  require(attention, std::isfinite(attention.alpha), "its scale is not finite");
}

bool rows_fit(const Program& program, const Operation& operation) {
  const auto rows_of = [&](int operand) { return program[operation.operands[operand]].rows; };
  const auto is_level = [&](RowSetId rows) {
    return program.parent(rows) == cloud_rows && !program.is_voxels(rows);
  };
  const auto side = [&](RowSetId rows) { return program.row_sets[rows].voxel; };
  const auto indices = [&]() -> const Operation& { return program[operation.operands[1]]; };
  const RowSetId parent = program.parent(operation.rows);
  switch (operation.kind) {
    case OpKind::count: return operation.counted == point_rows && operation.rows == cloud_rows;
    case OpKind::input: return operation.rows <= point_rows;
    case OpKind::farthest: return operation.rows == cloud_rows && is_level(rows_of(0));
    case OpKind::first_rows:
      return operation.rows == cloud_rows && is_level(rows_of(0)) &&
             operation.channels <= program.row_sets[rows_of(0)].size;
    case OpKind::ball:
    case OpKind::nearest:
      return rows_of(1) == operation.rows && is_level(rows_of(0)) && is_level(rows_of(1));
    case OpKind::gather:
      return rows_of(1) == parent && rows_of(0) == program[indices().operands[0]].rows &&
             program.row_sets[operation.rows].size == indices().channels;
    case OpKind::interpolate:
      return rows_of(1) == operation.rows && rows_of(0) == rows_of(2) &&
             indices().kind == OpKind::nearest &&
             std::ranges::equal(indices().operands, std::span(operation.operands).subspan(2));
    case OpKind::voxels:
      return side(operation.rows) == std::max(1, 2 * side(rows_of(0))) &&
             side(operation.rows) <= voxel_keys::most_cells;
    case OpKind::adjacent:
      return rows_of(1) == operation.rows &&
             taps_fit(side(rows_of(0)), side(rows_of(1)), operation.channels);
    case OpKind::window:
    case OpKind::window_max:
      return rows_of(1) == operation.rows && rows_of(0) == program[indices().operands[0]].rows;
    case OpKind::reduce: return program.parent(rows_of(0)) == operation.rows;
    case OpKind::broadcast: return rows_of(0) == parent;
    case OpKind::transform:
      return rows_of(0) == point_rows && operation.rows == point_rows && rows_of(1) == parent;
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
    case OpKind::window: return width(0) * width(1) == channels;
    case OpKind::attention: return width(0) == 3 * channels;
    case OpKind::curve: return channels == 1;
    case OpKind::adjacent:
    case OpKind::first_rows: return true;
    case OpKind::farthest:
    case OpKind::ball:
    case OpKind::nearest: return width(0) == width(operation.operands.size() - 1);
    case OpKind::interpolate:
      return width(0) == channels && width(1) == blended_rows && width(2) <= max_coordinates;
    default: return width(0) == channels;
  }
}

}  // namespace

float square_of_radius(double radius) {
  if (!(radius >= 0)) fail("a radius is 0 or more, not {}", radius);
  return static_cast<float>(radius * radius);
}

void verify_search(const Operation& search, int channels) {
  if (search.kind == OpKind::first_rows || search.kind >= OpKind::voxels) return;
  const bool unbounded = search.kind == OpKind::nearest && std::isinf(search.alpha);
  if (const int most = unbounded ? max_searched_channels : max_coordinates;
      channels < 1 || channels > most) {
    fail("'{}' measures distances over {} channels; it takes 1 to {}", search.name, channels, most);
  }
  const int most = search.kind == OpKind::farthest ? max_channels
                   : channels > max_coordinates    ? max_feature_neighbours
                                                   : max_neighbours;
  if (search.channels < 1 || search.channels > most) {
    fail("'{}' looks for {} points; it can find 1 to {}", search.name, search.channels, most);
  }
  require(search, search.alpha >= 0, "its radius is negative or NaN");
}

void verify_operation(const Program& program, const Operation& operation, ValueId position) {
  if (operation.channels < 1 || operation.channels > max_channels) {
    if (is_search(operation)) verify_search(operation, 1);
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
  for (std::size_t i = 0; i < operation.operands.size(); ++i) {
    require(operation, role_fits(program, operation, i), "indices and numbers have changed places");
  }
  if (is_search(operation)) verify_search(operation, program[operation.operands[0]].channels);
  if (operation.kind == OpKind::attention) verify_attention(operation);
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
  for (RowSetId rows = 0; rows < std::ssize(program.row_sets); ++rows) {
    const auto grids = std::ranges::count_if(program.operations, [&](const Operation& operation) {
      return operation.kind == OpKind::voxels && operation.rows == rows;
    });
    if (program.is_voxels(rows) && grids != 1)
      fail("the {} need one grid", program.row_sets[rows].name);
  }
  if (program.inputs.empty() || program[program.inputs[0]].rows != point_rows) {
    fail("the model has no input with a row for each point");
  }
  if (program.outputs.empty()) fail("the model has no outputs");
  for (const Output& output : program.outputs) {
    if (output.value < 0 || output.value >= program.size() || is_search(program[output.value])) {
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
