#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "formats/point_table.h"
#include "pointmill/label.h"
#include "recipe/recipe.h"

namespace pointmill {

/// A per-point classifier, and how to feed it.
struct Network {
  /// Returns a row of scores for each row of features.
  std::function<std::vector<float>(const BatchView&)> run;
  bool ignores_duplicates = false;
  std::int64_t batch_rows = 0;  ///< A batch has no more, unless it is a single chunk.
  int threads = 1;              ///< For the work around it.
};

Labels label_table(const PointTable& table, const RecipeData& recipe, const Network& network,
                   const LabelOptions& options);

}  // namespace pointmill
