#pragma once

#include <optional>
#include <vector>

#include "pointmill/recipe.h"
#include "precision/apply.h"
#include "study/findings.h"

namespace pointmill::studies {

constexpr Quantization published_recipe{false, false, false, false};

/// A model and its data, ready to be rounded.
struct Subject {
  EngineOptions engine;  ///< The device is resolved.
  /// With constants and norms folded, as any runtime has them, and every layer still its own.
  Program unrewritten;
  Program rewritten;
  Plan published;                ///< Of `unrewritten`: one largest value for each input.
  std::vector<int> dead_inputs;  ///< For each of its layers.
  std::vector<Plan> calibrated;  ///< Of `rewritten`, for each CalibrationMethod.
  Plan searched;                 ///< Of `rewritten`.
  Samples test;
  std::optional<Recipe> recipe;
};

}  // namespace pointmill::studies
