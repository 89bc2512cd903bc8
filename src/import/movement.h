#pragma once

#include "import/lifted.h"

// Operations that move a tensor's elements. Most only relabel its axes.
namespace pointmill::lifting {

Lifted reshape(Lifted x, const Shape& shape);
/// `order` names the old axis of each new one, or -1 for a new axis of size 1.
Lifted transpose(Lifted x, const Integers& order);
Lifted expand(Lifted x, const Shape& shape);
Lifted take(Lifted x, std::int64_t axis, const Integers& indices);
Lifted concat(std::vector<Lifted> parts, std::int64_t axis);

/// Refuses, in the words "it `verb` the point axis", unless the axis is free of rows.
void require_channels(const Lifted& x, std::int64_t axis, std::string_view verb);
/// first, first + 1, ..., end - 1
Integers count_from(std::int64_t first, std::int64_t end);

}  // namespace pointmill::lifting
