#include "precision/frontier.h"

#include <algorithm>
#include <utility>

namespace pointmill {
namespace {

std::vector<Move> unbeaten(std::vector<Move> moves, double least_gain) {
  std::ranges::stable_sort(
      moves, {}, [](const Move& move) { return std::pair(move.harm, move.changes.size()); });
  std::vector<Move> kept(1);
  for (Move& move : moves) {
    if (move.gain >= kept.back().gain + least_gain) kept.push_back(std::move(move));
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
    for (const Move& move : unbeaten(group, least_gain)) {
      for (const Move& before : frontier) sums.push_back(before + move);
    }
    frontier = unbeaten(std::move(sums), least_gain);
  }
  return frontier;
}

}  // namespace pointmill
