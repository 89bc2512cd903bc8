#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interpreter/tensor.h"

namespace pointmill::lifting {

using interpreter::Integers;
using interpreter::Shape;

enum class Role {
  copy,  ///< Nothing varies along it, so it becomes whatever it is lined up with.
  channel,
  point,
  cloud,
};

/// One digit of an axis's index. A step along it moves `stride` channels, points or clouds.
struct Factor {
  Role role;
  std::int64_t size;  ///< Never 1.
  std::int64_t stride = 0;

  bool is_row() const { return role == Role::point || role == Role::cloud; }
  bool operator==(const Factor&) const = default;
};

/// Most significant first: the first axis of [B*N, C] is {cloud, point}. Empty for a size of 1.
using Axis = std::vector<Factor>;
using Axes = std::vector<Axis>;

/// An axis with one factor, or with none if `size` is 1.
Axis simple_axis(Role role, std::int64_t size, std::int64_t stride = 1);
std::int64_t size_of(const Axis& axis);
Shape shape_of(const Axes& axes);
Axis flatten(const Axes& axes);
Axis only(Role role, const Axis& axis);
bool has(Role role, const Axis& axis);
bool has_rows(const Axis& axis);

/// Joins neighbours that count on from each other.
Axis merge(const Axis& axis);
/// Cuts the factors into axes of `shape`, if every cut falls between factors or divides one.
std::optional<Axes> regroup(const Axis& factors, const Shape& shape);
/// Numbers the channels in row-major order.
Axes renumber_channels(Axes axes);

}  // namespace pointmill::lifting
