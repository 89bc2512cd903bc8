#pragma once

#include <cstddef>
#include <utility>

#include "commands.h"
#include "pointmill/label.h"

namespace pointmill::cli {

/// What `label` and `eval` share: the engine, the recipe, and what they say on the way.
class Labelling {
 public:
  Labelling(const ScanArguments& arguments, const SharedFlags& flags);

  /// `scan` was read from the file with that index in the arguments.
  Labels label(const Scan& scan, std::size_t index) const;

  const Engine& engine() const { return model_.first; }
  const Recipe& recipe() const { return model_.second; }

 private:
  const ScanArguments& arguments_;
  std::pair<Engine, Recipe> model_;
};

}  // namespace pointmill::cli
