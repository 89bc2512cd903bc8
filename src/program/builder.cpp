#include "program/builder.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "program/verify.h"

namespace pointmill {

ValueId Builder::append(Operation operation) {
  verify_operation(program_, operation, program_.size());
  if (operation.kind == OpKind::input) program_.inputs.push_back(program_.size());
  program_.operations.push_back(std::move(operation));
  return program_.size() - 1;
}

Operation Builder::like(OpKind kind, ValueId x) const {
  return {kind, name_, program_[x].rows, program_[x].channels, {x}};
}

RowSetId Builder::broadcast_to_deepest(std::vector<ValueId>& values) {
  RowSetId rows = cloud_rows;
  for (const ValueId value : values) rows = std::max(rows, program_[value].rows);
  for (ValueId& value : values) {
    if (program_[value].rows == rows) continue;
    const RowSetId parent = program_.parent(rows);
    if (program_[value].rows == cloud_rows && parent != cloud_rows)
      value = broadcast(value, parent);
    value = broadcast(value, rows);
  }
  return rows;
}

ValueId Builder::input(std::string name, RowSetId rows, int channels) {
  return append({OpKind::input, std::move(name), rows, channels});
}

ValueId Builder::constant(RowSetId rows, Numbers values) {
  Operation operation{OpKind::constant, name_, rows, static_cast<int>(values.size())};
  operation.bias = std::move(values);
  return append(std::move(operation));
}

ValueId Builder::count(RowSetId rows) {
  if (const int size = program_.row_sets[rows].size; size > 0) {
    return constant(program_.parent(rows), std::vector{static_cast<float>(size)});
  }
  if (program_.is_voxels(rows)) return reduce(Reduction::sum, constant(rows, std::vector{1.0F}));
  Operation operation{OpKind::count, name_, program_.parent(rows), 1};
  operation.counted = rows;
  return append(std::move(operation));
}

ValueId Builder::linear(ValueId x, Numbers weights, Numbers bias) {
  Operation operation = like(OpKind::linear, x);
  operation.channels = static_cast<int>(weights.size() / program_[x].channels);
  operation.weights = std::move(weights);
  operation.bias = std::move(bias);
  return append(std::move(operation));
}

ValueId Builder::affine(ValueId x, Numbers scale, Numbers shift) {
  Operation operation = like(OpKind::affine, x);
  operation.weights = std::move(scale);
  operation.bias = std::move(shift);
  return append(std::move(operation));
}

ValueId Builder::affine(ValueId x, float scale, float shift) {
  const int channels = program_[x].channels;
  return affine(x, std::vector(channels, scale), std::vector(channels, shift));
}

ValueId Builder::unary(Unary function, ValueId x, float alpha, float beta) {
  Operation operation = like(OpKind::unary, x);
  operation.unary = function;
  operation.alpha = alpha;
  operation.beta = beta;
  return append(std::move(operation));
}

ValueId Builder::binary(Binary function, ValueId x, ValueId y) {
  std::vector operands{x, y};
  const RowSetId rows = broadcast_to_deepest(operands);
  const int channels = std::max(program_[x].channels, program_[y].channels);
  Operation operation{OpKind::binary, name_, rows, channels, std::move(operands)};
  operation.binary = function;
  return append(std::move(operation));
}

ValueId Builder::select(std::vector<ValueId> parts, std::vector<int> picks) {
  const RowSetId rows = broadcast_to_deepest(parts);
  Operation operation{OpKind::select, name_, rows, static_cast<int>(picks.size()),
                      std::move(parts)};
  operation.picks = std::move(picks);
  return append(std::move(operation));
}

ValueId Builder::concat(const std::vector<ValueId>& parts) {
  std::size_t channels = 0;
  for (const ValueId part : parts) channels += program_[part].channels;
  std::vector<int> picks(channels);
  std::iota(picks.begin(), picks.end(), 0);
  return select(parts, std::move(picks));
}

ValueId Builder::slice(ValueId x, int first, int count) {
  std::vector<int> picks(std::max(count, 0));
  std::iota(picks.begin(), picks.end(), first);
  return select({x}, std::move(picks));
}

ValueId Builder::channel_reduce(Reduction reduction, ValueId x) {
  Operation operation = like(OpKind::channel_reduce, x);
  operation.channels = 1;
  operation.reduction = reduction;
  return append(std::move(operation));
}

ValueId Builder::softmax(ValueId x) { return append(like(OpKind::softmax, x)); }

ValueId Builder::log_softmax(ValueId x) { return append(like(OpKind::log_softmax, x)); }

ValueId Builder::normalize(ValueId x, float epsilon) {
  Operation operation = like(OpKind::normalize, x);
  operation.alpha = epsilon;
  return append(std::move(operation));
}

ValueId Builder::reduce(Reduction reduction, ValueId x) {
  Operation operation = like(OpKind::reduce, x);
  operation.rows = program_.parent(operation.rows);
  operation.reduction = reduction;
  return append(std::move(operation));
}

ValueId Builder::broadcast(ValueId x, RowSetId rows) {
  Operation operation = like(OpKind::broadcast, x);
  operation.rows = rows;
  return append(std::move(operation));
}

ValueId Builder::transform(ValueId x, ValueId matrix) {
  Operation operation = like(OpKind::transform, x);
  operation.channels = program_[matrix].channels / program_[x].channels;
  operation.operands.push_back(matrix);
  return append(std::move(operation));
}

ValueId Builder::farthest(ValueId positions, int count) {
  return append({OpKind::farthest, name_, cloud_rows, count, {positions}});
}

ValueId Builder::search(OpKind kind, ValueId among, ValueId queries, int count,
                        float squared_radius) {
  Operation operation{kind, name_, program_[queries].rows, count, {among, queries}};
  operation.alpha = squared_radius;
  return append(std::move(operation));
}

RowSetId Builder::find_or_add(const RowSet& wanted) {
  std::vector<RowSet>& sets = program_.row_sets;
  const auto place = static_cast<RowSetId>(std::ranges::find(sets, wanted) - sets.begin());
  if (place == std::ssize(sets)) sets.push_back(wanted);
  return place;
}

RowSetId Builder::rows_under(RowSetId parent, int size) {
  const std::string name = parent == cloud_rows
                               ? fmt::format("{} centres", size)
                               : fmt::format("{} x {}", program_.row_sets[parent].name, size);
  return find_or_add({name, parent, size});
}

ValueId Builder::gather(ValueId x, ValueId indices) {
  const RowSetId rows = rows_under(program_[indices].rows, program_[indices].channels);
  return append({OpKind::gather, name_, rows, program_[x].channels, {x, indices}});
}

ValueId Builder::interpolate(ValueId x, ValueId positions, ValueId queries) {
  const ValueId indices = search(OpKind::nearest, positions, queries, blended_rows,
                                 std::numeric_limits<float>::infinity());
  return append({OpKind::interpolate,
                 name_,
                 program_[queries].rows,
                 program_[x].channels,
                 {x, indices, positions, queries}});
}

ValueId Builder::voxels(ValueId grid) {
  const int side = std::max(1, 2 * program_.row_sets[program_[grid].rows].voxel);
  const RowSetId rows = find_or_add({fmt::format("voxels of {}", side), cloud_rows, 0, side});
  return append({OpKind::voxels, name_, rows, 3, {grid}});
}

ValueId Builder::adjacent(ValueId among, ValueId around, int taps) {
  return append({OpKind::adjacent, name_, program_[around].rows, taps, {among, around}});
}

ValueId Builder::curve(ValueId grid, Curve curve) {
  Operation operation{OpKind::curve, name_, program_[grid].rows, 1, {grid}};
  operation.curve = curve;
  return append(std::move(operation));
}

ValueId Builder::window(ValueId x, ValueId taps) {
  const int channels = program_[x].channels * program_[taps].channels;
  return append({OpKind::window, name_, program_[taps].rows, channels, {x, taps}});
}

ValueId Builder::window_max(ValueId x, ValueId taps) {
  return append({OpKind::window_max, name_, program_[taps].rows, program_[x].channels, {x, taps}});
}

ValueId Builder::attention(ValueId x, ValueId curve, int heads, int patch, float scale,
                           Numbers table) {
  Operation operation = like(OpKind::attention, x);
  operation.channels /= 3;
  operation.operands = {x, curve, program_[curve].operands.at(0)};
  operation.heads = heads;
  operation.patch = patch;
  operation.alpha = scale;
  operation.weights = std::move(table);
  return append(std::move(operation));
}

void Builder::output(std::string name, ValueId value) {
  program_.outputs.push_back({std::move(name), value});
}

Program Builder::finish() {
  std::vector<ValueId>& inputs = program_.inputs;
  const auto points = std::ranges::find_if(
      inputs, [this](ValueId input) { return program_[input].rows == point_rows; });
  if (points != inputs.end()) std::rotate(inputs.begin(), points, points + 1);
  verify(program_);
  return std::move(program_);
}

}  // namespace pointmill
