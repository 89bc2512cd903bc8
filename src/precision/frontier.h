#pragma once

#include <cstddef>
#include <vector>

#include "precision/candidates.h"

namespace pointmill {

/// Some layers in lower precisions, with what that gains and costs.
struct Move {
  std::vector<LayerChange> changes;
  double gain = 0;  ///< As a share of the time of a call.
  double harm = 0;  ///< It adds up over layers, as squared errors do.
};

/// Both together.
Move operator+(Move one, const Move& other);

/// The ways to take at most one move from each group that no other way beats. They rise in harm
/// from the empty move, and each gains `least_gain` more than the one before.
std::vector<Move> find_frontier(const std::vector<std::vector<Move>>& groups, double least_gain);

}  // namespace pointmill
