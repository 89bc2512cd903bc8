#pragma once

#include <cstddef>
#include <future>
#include <optional>

#include "commands.h"
#include "json.h"
#include "pointmill/label.h"

namespace pointmill::cli {

/// What `label` and `eval` share: the engine, the recipe, and what they say on the way. The
/// engine loads on a thread of its own, so the first scan is prepared while a GPU starts.
class Labelling {
 public:
  Labelling(const ScanArguments& arguments, const SharedFlags& flags);

  /// `scan` was read from the file with that index in the arguments.
  Labels label(const Scan& scan, std::size_t index) const;

  /// Prints `results` as an object, with the settings that they came from.
  void print_json(Json::Members results) const;

  const Recipe& recipe() const { return *recipe_; }

 private:
  const ScanArguments& arguments_;
  int threads_;
  std::shared_future<Engine> engine_;
  std::optional<Recipe> recipe_;
};

}  // namespace pointmill::cli
