#include <utility>

#include "base/fail.h"
#include "import/algebra.h"

namespace pointmill::lifting {
namespace {

/// Reduces the channel factors `reduced`, which are no longer among the axes of `x`.
ValueId reduce_channels(Reduction reduction, const Lifted& x, const Axis& reduced) {
  Builder& builder = x.builder();
  const std::vector<int> groups = channel_offsets(x, x.channels());
  const std::vector<int> members = channel_offsets(x, reduced);
  const auto shifted = [&](std::vector<int> picks, int shift) {
    for (int& pick : picks) pick += shift;
    return pick_channels(x, picks, x.rows());
  };
  // One operation for each group or one for each member, whichever makes fewer.
  if (groups.size() <= members.size()) {
    std::vector<ValueId> results;
    results.reserve(groups.size());
    for (const int group : groups) {
      results.push_back(builder.channel_reduce(reduction, shifted(members, group)));
    }
    return results.size() == 1 ? results[0] : builder.concat(results);
  }
  Binary combine = Binary::add;
  if (reduction == Reduction::max) combine = Binary::maximum;
  if (reduction == Reduction::min) combine = Binary::minimum;
  ValueId total = shifted(groups, members[0]);
  for (std::size_t member = 1; member < members.size(); ++member) {
    total = builder.binary(combine, total, shifted(groups, members[member]));
  }
  if (reduction != Reduction::mean) return total;
  return builder.affine(total, 1 / static_cast<float>(members.size()), 0);
}

}  // namespace

Lifted reduce(Reduction reduction, const Lifted& x, const Integers& axes) {
  Lifted result = settle_copies(x, axes);
  Axes removed;
  for (const std::int64_t axis : axes) removed.push_back(std::exchange(result.axes[axis], {}));
  const Axis reduced = flatten(removed);
  if (reduced.empty()) return result;
  if (has(Role::cloud, reduced)) fail("it reduces over the batch axis, which mixes clouds");
  if (result.pending != reduction) require_whole(result);

  Tally tally = Tally::none;
  if (reduction == Reduction::sum) tally = Tally::sum;
  if (reduction == Reduction::mean) tally = Tally::mean;
  const bool pools = has(Role::point, reduced) || result.pending;
  const bool divided = x.tally == Tally::divided_by_count && reduction == Reduction::sum;
  const bool completes = pools && !has(Role::point, flatten(result.axes));
  if (completes) {
    result.value = x.builder().reduce(reduction, result.value);
    result.pending.reset();
  } else if (pools && !result.pending) {
    result.pending = reduction;
    result.pending_since = x.lifting->node;
  }

  const Axis channels = only(Role::channel, reduced);
  if (!channels.empty()) {
    result.value = reduce_channels(reduction, result, channels);
    result.axes = renumber_channels(result.axes);
  }
  if (divided) {
    if (!completes) return result;
    const auto exported = static_cast<double>(x.lifting->points.size);
    return zero_if_empty(result * exported / point_count(*x.lifting));
  }
  const bool continues = x.tally == tally;
  result.tally = pools || continues ? tally : Tally::none;
  result.terms_per_point = 1;
  if (result.tally != Tally::none) {
    result.terms_per_point = (continues ? x.terms_per_point : 1) * size_of(channels);
  }
  return result;
}

}  // namespace pointmill::lifting
