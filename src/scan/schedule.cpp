#include "scan/schedule.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace pointmill {
namespace {

// A cloud has a cost of its own in time and memory, so a small one is charged as this many rows.
constexpr std::int64_t least_cloud_rows = 256;

}  // namespace

Schedule::Schedule(const Grid& grid, const RecipeData& recipe, bool ignores_duplicates,
                   std::int64_t batch_rows)
    : recipe_(recipe), ignores_duplicates_(ignores_duplicates) {
  for (const Window& window : grid.windows) {
    const Places places{window.members.front().first, window.members.back().last};
    for (int vote = 0; vote < (runs_once(window) ? 1 : recipe.votes); ++vote) {
      if (rounds_.empty() || rounds_.back().work + cost(window) > batch_rows) {
        rounds_.push_back({.first = {&window, vote}, .places = places});
      }
      Round& round = rounds_.back();
      ++round.jobs;
      round.work += cost(window);
      round.places = {std::min(round.places.first, places.first),
                      std::max(round.places.last, places.last)};
      total_work_ += cost(window);
      batch_rows_ = std::max(batch_rows_, std::min(round.work, batch_rows));
    }
  }
  find_band();
}

std::vector<Job> Schedule::jobs_of(const Round& round) const {
  std::vector<Job> jobs;
  for (Job next = round.first; std::ssize(jobs) < round.jobs;) {
    const bool once = runs_once(*next.window);
    jobs.push_back({next.window, once ? Job::all_votes : next.vote});
    if (once || ++next.vote == recipe_.votes) next = {next.window + 1, 0};
  }
  return jobs;
}

bool Schedule::runs_once(const Window& window) const {
  return ignores_duplicates_ && window.size <= recipe_.tiling.chunk;
}

/// No less than the sum of what the chunks of one job are charged.
std::int64_t Schedule::cost(const Window& window) const {
  const std::int64_t chunk = runs_once(window) ? window.size : recipe_.tiling.chunk;
  return divide_up(window.size, chunk) * std::max(chunk, least_cloud_rows);
}

void Schedule::find_band() {
  for (std::size_t index = rounds_.size(); index-- > 1;) {
    std::uint32_t& first = rounds_[index - 1].places.first;
    first = std::min(first, rounds_[index].places.first);
  }
  for (Places before; Round & round : rounds_) {
    round.places.last = std::max(round.places.last, before.last);
    band_ = std::max(band_, round.places.last - before.first);
    before = round.places;
  }
}

}  // namespace pointmill
