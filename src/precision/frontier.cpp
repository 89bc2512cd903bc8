#include "precision/frontier.h"

#include <algorithm>
#include <utility>

namespace pointmill {
namespace {

// Formats of one width differ in speed by little more than noise, and in harm by tenfold. So within
// a group, another format that doubles the harm has to gain this much more.
constexpr double gain_for_double_harm = 1.2;

bool in_another_format(const Move& move, const Move& other) {
  return !other.changes.empty() && move.changes[0].precision != other.changes[0].precision;
}

std::vector<Move> unbeaten(std::vector<Move> moves, double least_gain, double for_double_harm) {
  std::ranges::stable_sort(
      moves, {}, [](const Move& move) { return std::pair(move.harm, move.changes.size()); });
  std::vector<Move> kept(1);
  for (Move& move : moves) {
    const Move& last = kept.back();
    if (move.gain < last.gain + least_gain) continue;
    const bool coarser = move.harm > 2 * last.harm && in_another_format(move, last);
    if (!coarser || move.gain >= for_double_harm * last.gain) kept.push_back(std::move(move));
  }
  return kept;
}

}  // namespace

Move operator+(Move one, const Move& other) {
  one.changes.insert(one.changes.end(), other.changes.begin(), other.changes.end());
  one.gain += other.gain;
  one.harm += other.harm;
  return one;
}

std::vector<Move> find_frontier(const std::vector<std::vector<Move>>& groups, double least_gain) {
  std::vector<Move> frontier(1);
  for (const std::vector<Move>& group : groups) {
    std::vector<Move> sums;
    for (const Move& move : unbeaten(group, least_gain, gain_for_double_harm)) {
      for (const Move& before : frontier) sums.push_back(before + move);
    }
    frontier = unbeaten(std::move(sums), least_gain, 1);
  }
  return frontier;
}

}  // namespace pointmill
