#pragma once

#include <optional>
#include <string>

#include "import/factors.h"
#include "program/builder.h"

namespace pointmill::lifting {

/// The number of clouds or of points that the graph is followed at.
struct Extent {
  std::int64_t size = 1;
  bool dynamic = false;  ///< The size is a large prime that stands for any number.

  bool divides(std::int64_t other) const { return size > 1 && other % size == 0; }
};

/// What the tensors of one attempt at lifting share.
struct Lifting {
  Extent clouds;
  Extent points;
  Builder builder;
  std::string node;  ///< The one being lifted.
};

/// Channels meet points. Often a sign that the axis taken for the points is another one.
class VariesByPoint : public Error {
 public:
  using Error::Error;
};

/// How a tensor scales with the number of points. See `scale`.
enum class Tally { none, sum, mean, divided_by_count };

/// A tensor of the graph, as a value of the Program and the meaning of each axis. It has a point
/// factor exactly if the value has a row for each point.
struct Lifted {
  Lifting* lifting = nullptr;
  Axes axes;
  ValueId value = -1;
  Numbers numbers;  ///< Stands in for `value` in a constant.

  /// Set where only some of the points are pooled so far. `value` is then the one before pooling.
  std::optional<Reduction> pending;
  std::string pending_since;

  Tally tally = Tally::none;
  std::int64_t terms_per_point = 1;  ///< Of a sum or mean that also runs over channels.

  Builder& builder() const { return lifting->builder; }
  Shape shape() const { return shape_of(axes); }
  std::int64_t rank() const { return std::ssize(axes); }
  bool is_constant() const { return value < 0; }
  RowSetId rows() const { return is_constant() ? cloud_rows : builder()[value].rows; }
  Axis channels() const { return only(Role::channel, flatten(axes)); }
  /// A tensor whose channels are those of `result`, in row-major order.
  Lifted with(ValueId result, const Axes& result_axes) const;
};

Lifted lift_constant(Lifting& lifting, const interpreter::Tensor& tensor);
Lifted scalar(Lifting& lifting, double value);
/// The number of points in each cloud.
Lifted point_count(Lifting& lifting);

/// The channel that each position of `order` reads. It holds channel and copy factors of `x`.
std::vector<int> channel_offsets(const Lifted& x, const Axis& order);
Numbers pick_numbers(const Lifted& constant, const std::vector<int>& picks);
/// Those channels of `x`. A constant is made on `rows`; other values stay on their own.
ValueId pick_channels(const Lifted& x, const std::vector<int>& picks, RowSetId rows);
/// `x` with its channels in row-major order.
ValueId dense(const Lifted& x);

/// Refuses a tensor that is pooled over only some of its points.
void require_whole(const Lifted& x);
/// Decides what the copies in `axes` are, where nothing else has.
Lifted settle_copies(Lifted x, const Integers& axes);

}  // namespace pointmill::lifting
