#include "precision/narrow.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "precision/frontier.h"
#include "program/precision.h"

namespace pointmill {
namespace {

// These are shares of a call's time. A smaller gain is noise, and not worth any accuracy.
constexpr double least_gain = 0.005;
constexpr double least_share = 2 * least_gain;
constexpr double large_share = 0.04;

class Narrower {
 public:
  Narrower(Candidates& candidates, Judge& judge, Race& race, Reasoned base,
           const Narrowing& options)
      : candidates_(candidates),
        plan_(candidates.plan()),
        judge_(judge),
        race_(race),
        options_(options),
        base_(std::move(base)),
        times_(race.break_down(candidates.compile(base_.choice), plan_)),
        reasons_(plan_.size()) {}

  Reasoned narrow() && {
    propose_layers();
    if (options_.whole_stages) std::ranges::for_each(groups_, [&](auto& group) { extend(group); });
    time_moves();
    Move best = fastest_that_passes();
    // Gains were only added up so far.
    if (!best.changes.empty() && gain_of(best) < least_gain) {
      for (const Move::Change& change : best.changes)
        reasons_[change.layer] = "no faster in fewer bits";
      best = {};
    }
    for (const Move::Change& change : best.changes) {
      base_.reasons[change.layer] = "faster, and within the budget";
    }
    for (std::size_t layer = 0; layer < plan_.size(); ++layer) {
      if (base_.reasons[layer].empty()) base_.reasons[layer] = reasons_[layer];
    }
    return {choice_after(best), std::move(base_.reasons)};
  }

 private:
  Choice choice_after(const Move& move) const {
    Choice choice = base_.choice;
    for (const auto& [layer, precision] : move.changes) choice[layer] = precision;
    return choice;
  }

  double gain_of(const Move& move) {
    double share = 0;
    for (const Move::Change& change : move.changes) {
      share += times_.layers[change.layer].microseconds / times_.microseconds;
    }
    // Noise must not cost a layer that takes much of the time. Half the bits should save a fifth.
    const double hoped_gain = share >= large_share ? share / 5 : 0;
    return race_.against(candidates_.compile(choice_after(move)), hoped_gain).gain();
  }

  void report(double from, double to, std::size_t done, std::size_t count) const {
    if (!options_.progress) return;
    options_.progress(from + (to - from) * static_cast<double>(done) / static_cast<double>(count));
  }

  std::vector<Precision> lower_precisions(std::size_t layer) const {
    std::vector<Precision> lower;
    const bool on_gpu = candidates_.options().device.kind == DeviceKind::cuda;
    for (const Precision precision : options_.precisions) {
      const bool exists = plan_[layer].is_linear || (on_gpu && !is_8_bit(precision));
      if (exists && bits_of(precision) < bits_of(base_.choice[layer])) lower.push_back(precision);
    }
    return lower;
  }

  // A move for each layer and precision that could pay, and does not break the budget by itself.
  void propose_layers() {
    // A few clouds say too little about accuracy.
    Budget budget = judge_.budget();
    budget.max_accuracy_drop.reset();
    std::map<std::size_t, std::vector<Move>> groups;
    for (std::size_t layer = 0; layer < plan_.size(); ++layer) {
      report(0, 0.35, layer, plan_.size());
      if (plan_[layer].precision != Precision::automatic) continue;
      const std::vector<Precision> lower = lower_precisions(layer);
      const auto [stage, microseconds] = times_.layers[layer];
      if (lower.empty() || microseconds <= least_share * times_.microseconds) {
        reasons_[layer] = lower.empty() ? "no lower format applies" : "too little of the time";
        continue;
      }
      bool proposed = false;
      for (const Precision precision : lower) {
        const Comparison& alone = judge_.alone(layer, precision);
        if (meets(alone, budget, Margins::ignored)) {
          groups[options_.whole_stages ? stage : layer].push_back(
              {.changes = {{layer, precision}}, .harm = judge_.harm(layer, precision)});
          proposed = true;
        } else if (reasons_[layer].empty()) {
          reasons_[layer] = fmt::format("sensitive: {} alone gives {}", to_string(precision),
                                        judge_.describe(alone, Margins::ignored));
        }
      }
      if (proposed) reasons_[layer] = "no faster in fewer bits";
    }
    for (auto& [key, moves] : groups) groups_.push_back(std::move(moves));
  }

  // Layers of one kernel share its registers and memory, so their gains do not add up. This takes
  // ever more of them in one precision, starting with those that harm least for their time.
  void extend(std::vector<Move>& group) const {
    std::vector<Move> singles = group;
    std::ranges::stable_sort(singles, {}, [&](const Move& move) {
      return move.harm / times_.layers[move.changes[0].layer].microseconds;
    });
    for (const Precision precision : options_.precisions) {
      Move together;
      for (const Move& single : singles) {
        if (single.changes[0].precision != precision) continue;
        together = together + single;
        if (together.changes.size() > 1) group.push_back(together);
      }
    }
  }

  void time_moves() {
    std::vector<Choice> choices;
    for (const std::vector<Move>& group : groups_) {
      for (const Move& move : group) choices.push_back(choice_after(move));
    }
    candidates_.prepare(choices);
    for (std::size_t done = 0; std::vector<Move> & group : groups_) {
      for (Move& move : group) {
        report(0.35, 0.8, done++, choices.size());
        move.gain = gain_of(move);
      }
    }
  }

  // Drops the moves that an overflow rules out, and returns whether there were any.
  bool drop_overflowed(const Overflow& overflow) {
    const auto overflows = [&](const Move::Change& change) {
      if (plan_[change.layer].node != overflow.layer || change.precision != overflow.precision) {
        return false;
      }
      reasons_[change.layer] = "held-out data leaves the calibrated range";
      return true;
    };
    std::size_t dropped = 0;
    for (std::vector<Move>& group : groups_) {
      dropped += std::erase_if(
          group, [&](const Move& move) { return std::ranges::any_of(move.changes, overflows); });
    }
    return dropped > 0;
  }

  // Tries the fastest first, and then bisects the frontier.
  Move fastest_that_passes() {
    std::vector<Move> frontier = find_frontier(groups_, least_gain);
    std::size_t passing = 0;
    std::size_t failing = frontier.size();
    for (std::size_t trials = 0; passing + 1 < failing; ++trials) {
      report(0.8, 1, trials, trials + 3);
      const std::size_t next = failing == frontier.size() ? failing - 1 : (passing + failing) / 2;
      const Verdict& verdict = judge_.verdict(choice_after(frontier[next]));
      if (verdict.overflow && drop_overflowed(*verdict.overflow)) {
        frontier = find_frontier(groups_, least_gain);
        passing = 0;
        failing = frontier.size();
      } else {
        (verdict.passes ? passing : failing) = next;
      }
    }
    for (std::size_t faster = failing; faster < frontier.size(); ++faster) {
      for (const Move::Change& change : frontier[faster].changes) {
        reasons_[change.layer] = "the budget has no room left";
      }
    }
    return frontier[passing];
  }

  Candidates& candidates_;
  const Plan& plan_;
  Judge& judge_;
  Race& race_;
  const Narrowing& options_;
  Reasoned base_;
  Race::Breakdown times_;
  std::vector<std::string> reasons_;  ///< Why a layer stays as it is, if it does.
  std::vector<std::vector<Move>> groups_;
};

}  // namespace

Reasoned narrow_within_budget(Candidates& candidates, Judge& judge, Race& race, Reasoned base,
                              const Narrowing& options) {
  return Narrower(candidates, judge, race, std::move(base), options).narrow();
}

}  // namespace pointmill
