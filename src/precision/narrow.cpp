#include "precision/narrow.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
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
    if (!best.changes.empty() &&
        gain_of(best, candidates_.compile(choice_after(best))) < least_gain) {
      for (const LayerChange& change : best.changes)
        reasons_[change.layer] = "no faster in fewer bits";
      best = {};
    }
    for (const LayerChange& change : best.changes) {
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

  double gain_of(const Move& move, const Engine& engine) {
    double share = 0;
    for (const LayerChange& change : move.changes) {
      share += times_.layers[change.layer].microseconds / times_.microseconds;
    }
    // Noise must not cost a layer that takes much of the time. Half the bits should save a fifth.
    const double hoped_gain = share >= large_share ? share / 5 : 0;
    return race_.against(engine, hoped_gain).gain();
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

  std::vector<LayerChange> changes_that_could_pay() {
    std::vector<LayerChange> changes;
    for (std::size_t layer = 0; layer < plan_.size(); ++layer) {
      if (plan_[layer].precision != Precision::automatic) continue;
      const std::vector<Precision> lower = lower_precisions(layer);
      if (lower.empty() || times_.layers[layer].microseconds <= least_share * times_.microseconds) {
        reasons_[layer] = lower.empty() ? "no lower format applies" : "too little of the time";
        continue;
      }
      for (const Precision precision : lower) changes.push_back({layer, precision});
    }
    return changes;
  }

  // A move for each of those that does not break the budget by itself.
  void propose_layers() {
    const std::vector<LayerChange> changes = changes_that_could_pay();
    judge_.try_alone(changes, [&](std::size_t done) { report(0, 0.35, done, changes.size()); });
    // A few clouds say too little about accuracy.
    Budget budget = judge_.budget();
    budget.max_accuracy_drop.reset();
    std::map<std::size_t, std::vector<Move>> groups;
    for (const auto& [layer, precision] : changes) {
      const Comparison& alone = judge_.alone(layer, precision);
      if (meets(alone, budget, Margins::ignored)) {
        groups[options_.whole_stages ? times_.layers[layer].stage : layer].push_back(
            {.changes = {{layer, precision}}, .harm = judge_.harm(layer, precision)});
        reasons_[layer] = "no faster in fewer bits";
      } else if (reasons_[layer].empty()) {
        reasons_[layer] = fmt::format("sensitive: {} alone gives {}", to_string(precision),
                                      judge_.describe(alone, Margins::ignored));
      }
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
    std::vector<Move*> moves;
    std::vector<Choice> choices;
    for (Move& move : groups_ | std::views::join) {
      moves.push_back(&move);
      choices.push_back(choice_after(move));
    }
    candidates_.for_each_engine(choices, [&](std::size_t index, const Engine& engine) {
      report(0.35, 0.8, index, moves.size());
      moves[index]->gain = gain_of(*moves[index], engine);
    });
  }

  // Drops the moves that an overflow rules out, and returns whether there were any.
  bool drop_overflowed(const Overflow& overflow) {
    const auto overflows = [&](const LayerChange& change) {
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
      for (const LayerChange& change : frontier[faster].changes) {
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
