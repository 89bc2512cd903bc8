#include "families/network_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace pointmill {

std::string list_weights(const std::vector<std::string>& names) {
  constexpr std::size_t most = 40;
  const std::size_t shown = std::min(names.size(), most);
  return fmt::format("{:?}{}", fmt::join(std::span(names).first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::vector<std::string> Checkpoint::names() const {
  std::vector<std::string> all;
  all.reserve(data_->weights.size());
  for (const auto& [name, values] : data_->weights) all.push_back(name);
  return all;
}

const StoredWeights* detail::NetworkState::find(const std::string& name) const {
  const auto found = checkpoint->weights.find(name);
  return found == checkpoint->weights.end() ? nullptr : &found->second;
}

std::vector<float> detail::NetworkState::take(const std::string& name, std::int64_t count) {
  const StoredWeights* stored = find(name);
  if (used.insert(name).second && stored == nullptr) missing.push_back(name);
  // After a missing layer, the widths are guesses.
  if (!missing.empty()) return std::vector<float>(count);
  std::vector<float> numbers = stored->numbers(name);
  if (std::ssize(numbers) != count) {
    fail("{:?} has the shape [{}], but its place in the network needs {} numbers", name,
         fmt::join(stored->shape, ", "), count);
  }
  if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); })) {
    fail("{:?} holds NaN or infinity, as after training that diverged; take an earlier checkpoint",
         name);
  }
  return numbers;
}

void detail::NetworkState::require_no_missing() const {
  if (!missing.empty()) fail("the checkpoint lacks {}", list_weights(missing));
}

Program detail::NetworkState::finish() const {
  std::vector<std::string> unused;
  for (const auto& entry : checkpoint->weights) {
    const std::string& name = entry.first;
    const auto starts = [&](const std::string& prefix) { return name.starts_with(prefix); };
    if (used.contains(name) || name.ends_with("num_batches_tracked") ||
        std::ranges::any_of(ignored, starts))
      continue;
    unused.push_back(name);
  }
  if (!unused.empty()) {
    fail("the network {}does not use {}",
         missing.empty() ? "" : fmt::format("misses {}, and ", list_weights(missing)),
         list_weights(unused));
  }
  require_no_missing();
  return Builder(builder).finish();
}

}  // namespace pointmill
