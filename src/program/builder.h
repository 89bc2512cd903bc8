#pragma once

#include <string>
#include <vector>

#include "program/program.h"

namespace pointmill {

/// Appends operations to a Program, and verifies each. See OpKind for their meanings.
class Builder {
 public:
  Builder() = default;
  explicit Builder(std::vector<RowSet> row_sets) { program_.row_sets = std::move(row_sets); }

  /// Names the operations that follow.
  void set_name(std::string name) { name_ = std::move(name); }
  const Program& program() const { return program_; }
  /// The reference lasts until the next operation is added.
  const Operation& operator[](ValueId value) const { return program_[value]; }

  ValueId input(std::string name, RowSetId rows, int channels);
  ValueId constant(RowSetId rows, Numbers values);
  /// How many of `rows` each of their parents has.
  ValueId count(RowSetId rows);
  /// `weights` is [outputs, inputs].
  ValueId linear(ValueId x, Numbers weights, Numbers bias = {});
  ValueId affine(ValueId x, Numbers scale, Numbers shift);
  ValueId affine(ValueId x, float scale, float shift);
  ValueId unary(Unary function, ValueId x, float alpha = 0, float beta = 0);
  /// An operand on rows above the other's is broadcast.
  ValueId binary(Binary function, ValueId x, ValueId y);
  /// So are such parts.
  ValueId select(std::vector<ValueId> parts, std::vector<int> picks);
  ValueId concat(const std::vector<ValueId>& parts);
  ValueId slice(ValueId x, int first, int count);
  ValueId channel_reduce(Reduction reduction, ValueId x);
  ValueId softmax(ValueId x);
  ValueId log_softmax(ValueId x);
  ValueId normalize(ValueId x, float epsilon);
  ValueId reduce(Reduction reduction, ValueId x);
  ValueId broadcast(ValueId x, RowSetId rows);
  /// `matrix` holds [inputs, outputs] for each parent row of `x`.
  ValueId transform(ValueId x, ValueId matrix);
  ValueId farthest(ValueId positions, int count);
  /// `kind` is `ball` or `nearest`.
  ValueId search(OpKind kind, ValueId among, ValueId queries, int count, float squared_radius);
  /// Its rows are under those of the indices.
  ValueId gather(ValueId x, ValueId indices);
  /// From `x` at `positions` to the rows of `queries`.
  ValueId interpolate(ValueId x, ValueId positions, ValueId queries);
  ValueId voxels(ValueId grid);
  ValueId adjacent(ValueId among, ValueId around, int taps);
  ValueId curve(ValueId grid, Curve curve);
  ValueId window(ValueId x, ValueId taps);
  ValueId window_max(ValueId x, ValueId taps);
  ValueId attention(ValueId x, ValueId curve, int heads, int patch, float scale, Numbers table);

  ValueId append(Operation operation);

  void output(std::string name, ValueId value);
  /// Puts the input with the points first, and verifies the whole.
  Program finish();

 private:
  Operation like(OpKind kind, ValueId x) const;
  RowSetId find_or_add(const RowSet& wanted);
  RowSetId rows_under(RowSetId parent, int size);
  RowSetId broadcast_to_deepest(std::vector<ValueId>& values);

  Program program_;
  std::string name_;
};

}  // namespace pointmill
