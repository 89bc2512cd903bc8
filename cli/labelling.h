#pragma once

#include <future>
#include <optional>

#include "commands.h"
#include "console.h"
#include "json.h"
#include "pointmill/label_files.h"

namespace pointmill::cli {

/// What `label` and `eval` share: the engine, the recipe, and what they say on the way. The
/// engine loads on a thread of its own, so the first scan is prepared while a GPU starts.
class Labelling {
 public:
  Labelling(const ScanArguments& arguments, const SharedFlags& flags,
            const std::string& output = {});

  EngineSource engine() const;
  const Recipe& recipe() const { return *recipe_; }
  /// Those of the arguments. They show the progress, and tell how each file ended.
  LabelFilesOptions options();

  /// Prints `results` as an object, with the failures and the settings that they came from.
  void print_json(Json::Members results, const std::vector<FileReport>& reports) const;

 private:
  const ScanArguments& arguments_;
  const SharedFlags& flags_;
  std::vector<std::string> passed_over_;
  std::shared_future<Engine> engine_;
  std::optional<Recipe> recipe_;
  ProgressBar bar_{"labelling"};
};

/// Tells how many files ended in which way. Throws if any failed.
void summarise(const std::vector<FileReport>& reports);

}  // namespace pointmill::cli
