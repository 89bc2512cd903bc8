#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pointmill/number_format.h"
#include "pointmill/options.h"
#include "program/functions.h"

namespace pointmill {

/// A value is the result of the operation with that index: a matrix of rows by channels.
using ValueId = int;
using RowSetId = int;

/// What the rows of a value stand for. The rows of one parent row are contiguous.
struct RowSet {
  std::string name;
  RowSetId parent;
  /// The rows of each parent row, except for clouds, points and voxels. Under the clouds they are a
  /// sample of the points; under such a *level*, or under the points, they are each row's
  /// neighbours.
  int size = 0;
  /// If not 0, the rows are each cloud's occupied voxels of so many cells a side, in Z-order.
  int voxel = 0;
  bool operator==(const RowSet&) const = default;
};
constexpr RowSetId no_rows = -1;
constexpr RowSetId cloud_rows = 0;
constexpr RowSetId point_rows = 1;

constexpr int max_channels = 1 << 20;
constexpr int max_neighbours = 256;
/// Up to this many channels are a position. Among more, only the nearest rows can be found.
constexpr int max_coordinates = 3;
constexpr int max_searched_channels = 256;
constexpr int max_feature_neighbours = 128;
/// An interpolation blends this many rows.
constexpr int blended_rows = 3;

/// The input that gives each point its cell, under Pointcept's name.
constexpr const char* cells_input = "grid_coord";
constexpr int max_head_channels = 64;
constexpr int max_patch = 1 << 16;

/// Immutable numbers that copies of a program share.
class Numbers {
 public:
  Numbers() = default;
  Numbers(std::vector<float> values)  // NOLINT(google-explicit-constructor)
      : values_(std::make_shared<const std::vector<float>>(std::move(values))) {}

  std::span<const float> span() const { return values_ ? *values_ : std::span<const float>(); }
  std::vector<float> copy() const { return {begin(), end()}; }
  const float* begin() const { return span().data(); }
  const float* end() const { return begin() + size(); }
  std::size_t size() const { return span().size(); }
  bool empty() const { return size() == 0; }
  float operator[](std::size_t index) const { return (*values_)[index]; }

 private:
  std::shared_ptr<const std::vector<float>> values_;
};

enum class OpKind {
  input,
  constant,  ///< `bias` in every row.
  count,     ///< One channel: how many rows of `counted` each row is the parent of.
  linear,    ///< y[n] = bias[n] + sum of weights[n * K + k] * x[k]. `bias` may be empty.
  affine,    ///< y[c] = weights[c] * x[c] + bias[c]
  unary,     ///< `unary` with `alpha` and `beta`.
  binary,    ///< `binary`. An operand with one channel stands for all channels.
  select,    ///< y[c] = the operands, side by side, at picks[c]: any concat, slice or shuffle.
  channel_reduce,  ///< One channel: `reduction` over each row.
  softmax,
  log_softmax,
  normalize,  ///< (x - mean) / sqrt(variance + alpha) over each row.
  reduce,     ///< `reduction` of the rows of each parent row; 0 where there are none.
  broadcast,  ///< Each row takes its parent's values.
  transform,  ///< y[n] = sum of x[k] * m[k * N + n], where m is the second operand's parent row.

  // A *search* gives indices: rows of its first operand, in the same cloud, or -1 for none. Only
  // `gather` and `interpolate` read them. A squared distance is the FP32 sum of the squared
  // differences, in order and not fused. Ties go to the lower row.
  farthest,    ///< For each cloud: row 0, and then always the row that is farthest from those.
  first_rows,  ///< For each cloud of a sample: 0, 1, 2 and so on.
  /// For each row of the second operand, the first rows within a squared distance of `alpha`. If
  /// there are too few, the first of them is repeated.
  ball,
  nearest,  ///< The same, from the nearest on. `alpha` may be infinite.
  gather,   ///< Row j of a parent row is the row of x that the parent's index j names, or zeros.
  /// The rows of x that three indices name, weighed by 1 / (squared distance + 1e-8). The operands
  /// are x, the indices and their two operands. A row that is named again counts once.
  interpolate,

  // A *grid* stands for a level of voxels, and is no numbers either. An input of three whole
  // numbers, the cell of each point, serves as the grid of the points.
  voxels,  ///< The grid of the same cells as its operand, or of voxels twice as large.
  /// Indices, called *taps*, into the first grid for each row of the second. On one level: the cube
  /// of 27 or 125 around the voxel, with z changing fastest. From a finer level: its 8 parts. From
  /// a coarser one: the voxel that holds it, alone or at its own place among 8. To or from the
  /// points: the same cell.
  adjacent,
  curve,       ///< One index: the rows of a grid in the order of `curve`, cloud by cloud.
  window,      ///< The rows of x that the taps name, or zeros, side by side.
  window_max,  ///< Their maximum, over the taps that name one.
  /// Over patches of `patch` rows along a curve; a cloud's last patch takes its last `patch` rows
  /// as keys. The operands are [queries, keys, values], each in `heads` parts, the curve and its
  /// grid. Scores are `alpha` times the dot product, plus for each axis an entry of `weights`, if
  /// it has any: [3, 2 * reach + 1, heads], at the query's place less the key's, held within the
  /// reach.
  attention,

  /// x as `format` holds it, saturating. If `block` is not 0, every so many channels of a row share
  /// a scale in `scale_format`. It simulates formats, so a GPU does not run it.
  rounded,
};

struct Operation {
  OpKind kind = OpKind::input;
  std::string name;  ///< The model's node that it came from. Several may share one.
  RowSetId rows = point_rows;
  int channels = 0;
  std::vector<ValueId> operands;

  Numbers weights;
  Numbers bias;
  std::vector<int> picks;
  Unary unary = Unary::identity;
  Binary binary = Binary::add;
  Reduction reduction = Reduction::max;
  RowSetId counted = no_rows;
  float alpha = 0;
  float beta = 0;
  Curve curve = Curve::z;
  int heads = 0;
  int patch = 0;

  /// Of a product's operands; `automatic` until the program is planned. Only a linear can have 8
  /// bits. An 8-bit linear is y[n] = bias[n] + scales[n] * sum of weights[n * K + k] * q(x[k]). Its
  /// weights are numbers of its format, INT8 ones within 127 of 0, and q rounds to `input_format`,
  /// to nearest even and saturating. Whatever scales x comes before it.
  Precision precision = Precision::automatic;
  Numbers scales;               ///< Finite and positive.
  bool never_negative = false;  ///< q takes a negative x as 0, so INT8 has all 8 bits for the rest.
  /// An x of a larger size, or NaN, is an overflow. With `never_negative`, no negative x is.
  float input_limit = 0;

  NumberFormat format = NumberFormat::fp16;
  NumberFormat scale_format = NumberFormat::e8m0;
  int block = 0;
};

struct Output {
  std::string name;
  ValueId value;
};

/// A network, with no layout and no row counts. Operands come before the operations that use them.
struct Program {
  std::vector<RowSet> row_sets{{"clouds", no_rows}, {"points", cloud_rows}};
  std::vector<Operation> operations;
  std::vector<ValueId> inputs;  ///< The first is the points.
  std::vector<Output> outputs;

  const Operation& operator[](ValueId value) const { return operations[value]; }
  int size() const { return static_cast<int>(operations.size()); }
  RowSetId parent(RowSetId rows) const { return row_sets[rows].parent; }
  bool is_voxels(RowSetId rows) const { return row_sets[rows].voxel > 0; }
  /// Whether their number differs from cloud to cloud.
  bool is_ragged(RowSetId rows) const { return rows == point_rows || is_voxels(rows); }
  /// In so many points and clouds. For voxels, the most that there can be.
  std::int64_t count_rows(RowSetId rows, std::int64_t points, std::int64_t clouds) const {
    if (rows == cloud_rows) return clouds;
    if (is_ragged(rows)) return points;
    return row_sets[rows].size * count_rows(parent(rows), points, clouds);
  }
};

}  // namespace pointmill
