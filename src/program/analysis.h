#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "pointmill/inspect.h"
#include "program/program.h"

namespace pointmill {

/// For each value, how many operands and outputs name it.
std::vector<int> count_uses(const Program& program);

/// Whether it is a linear, a transform or an attention.
bool is_product(const Operation& operation);

bool is_max_pool(const Operation& operation);
/// Whether it gives indices or a grid.
bool is_search(const Operation& operation);
/// Whether it takes rows by their indices.
bool is_lookup(const Operation& operation);
bool has_searches(const Program& program);
/// The input with the points' cells, if the program has voxels.
std::optional<ValueId> find_cells(const Program& program);
/// How many rows a value has side by side: a window's taps, and otherwise 1.
int taps_of(const Program& program, ValueId value);
/// What a product reads: its first operand, or for a convolution what its window is over.
ValueId input_of(const Program& program, const Operation& product);
/// How far an attention's table of relative positions reaches. It must have one.
int table_reach(const Operation& attention);
/// The rows of a cloud of 4096 points, for weighing work on one row set against that on another.
/// Voxels are taken to lie on surfaces.
std::int64_t nominal_rows(const Program& program, RowSetId rows);
bool is_output(const Program& program, ValueId value);

/// For each of the operation's rows. Only products count.
std::int64_t multiply_adds(const Program& program, const Operation& operation);
MultiplyAdds multiply_adds(const Program& program, std::span<const ValueId> values);
MultiplyAdds multiply_adds(const Program& program);

/// Whether a second copy of a point leaves every result as it was: all pooling is max or min,
/// and nothing is searched for.
bool ignores_duplicate_points(const Program& program);

/// Where one channel of a select comes from.
struct Pick {
  ValueId value;
  int channel;
  auto operator<=>(const Pick&) const = default;
};
/// For a value that is no select, its own channels.
std::vector<Pick> picks_of(const Program& program, ValueId value);
std::vector<Pick> picks_of(const Program& program, const Operation& select);
/// Whether the picks are all the channels of one value, in order.
bool is_whole_value(const Program& program, const std::vector<Pick>& picks);

}  // namespace pointmill
