#pragma once

#include "precision/race.h"
#include "precision/widen.h"

namespace pointmill {

struct Narrowing {
  std::vector<Precision> precisions;  ///< To try on the layers that have more bits.
  bool whole_stages = false;          ///< Whether a stage's layers are also timed together.
  Progress progress;
};

/// The second half of the search: the fastest choice found that meets the budget. `base` meets it,
/// and is what `race` compares with.
Reasoned narrow_within_budget(Candidates& candidates, Judge& judge, Race& race, Reasoned base,
                              const Narrowing& options);

}  // namespace pointmill
