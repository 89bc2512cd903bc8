#pragma once

#include <cstddef>
#include <utility>

#include "commands.h"
#include "json.h"
#include "pointmill/label.h"

namespace pointmill::cli {

/// What `label` and `eval` share: the engine, the recipe, and what they say on the way.
class Labelling {
 public:
  Labelling(const ScanArguments& arguments, const SharedFlags& flags);

  /// `scan` was read from the file with that index in the arguments.
  Labels label(const Scan& scan, std::size_t index) const;

  /// Prints `results` as an object, with the settings that they came from.
  void print_json(Json::Members results) const;

  const Recipe& recipe() const { return model_.second; }

 private:
  const Engine& engine() const { return model_.first; }

  const ScanArguments& arguments_;
  std::pair<Engine, Recipe> model_;
};

}  // namespace pointmill::cli
