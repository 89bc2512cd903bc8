#include "import/factors.h"

#include <algorithm>
#include <iterator>

namespace pointmill::lifting {

Axis simple_axis(Role role, std::int64_t size, std::int64_t stride) {
  if (size == 1) return {};
  return {{role, size, role == Role::copy ? 0 : stride}};
}

std::int64_t size_of(const Axis& axis) {
  Shape sizes;
  for (const Factor& factor : axis) sizes.push_back(factor.size);
  return interpreter::element_count(sizes);
}

Shape shape_of(const Axes& axes) {
  Shape shape;
  std::ranges::transform(axes, std::back_inserter(shape), size_of);
  interpreter::element_count(shape);
  return shape;
}

Axis flatten(const Axes& axes) {
  Axis all;
  for (const Axis& axis : axes) all.insert(all.end(), axis.begin(), axis.end());
  return all;
}

Axis only(Role role, const Axis& axis) {
  Axis kept = axis;
  std::erase_if(kept, [role](const Factor& factor) { return factor.role != role; });
  return kept;
}

bool has(Role role, const Axis& axis) { return std::ranges::count(axis, role, &Factor::role) > 0; }

bool has_rows(const Axis& axis) { return std::ranges::any_of(axis, &Factor::is_row); }

Axis merge(const Axis& axis) {
  Axis merged;
  for (const Factor& factor : axis) {
    // Copies stay apart, since their sizes are the only hint of what they stand for.
    if (!merged.empty() && factor.role != Role::copy && merged.back().role == factor.role &&
        merged.back().stride == factor.stride * factor.size) {
      merged.back() = {factor.role, merged.back().size * factor.size, factor.stride};
    } else {
      merged.push_back(factor);
    }
  }
  return merged;
}

std::optional<Axes> regroup(const Axis& factors, const Shape& shape) {
  Axis rest = merge(factors);
  if (size_of(rest) == 0 || size_of(rest) != interpreter::element_count(shape)) return {};
  auto next = rest.begin();
  Axes axes;
  for (std::int64_t needed : shape) {
    Axis& axis = axes.emplace_back();
    while (needed > 1) {
      if (needed % next->size == 0) {
        axis.push_back(*next++);
      } else if (next->size % needed == 0) {
        next->size /= needed;
        axis.push_back({next->role, needed, next->stride * next->size});
      } else {
        return {};
      }
      needed /= axis.back().size;
    }
  }
  return axes;
}

Axes renumber_channels(Axes axes) {
  std::int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    for (auto factor = axis->rbegin(); factor != axis->rend(); ++factor) {
      if (factor->role != Role::channel) continue;
      factor->stride = stride;
      stride *= factor->size;
    }
    *axis = merge(*axis);
  }
  return axes;
}

}  // namespace pointmill::lifting
