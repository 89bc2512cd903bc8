#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "scan/file_loop.h"
#include "scan/objects/object_file.h"

namespace pointmill {

/// The objects of one file, on their way to their results.
struct ObjectJob {
  ObjectJob(const PointTable& table, const ObjectRecipe& recipe, const FrameOptions& frame,
            const std::string& name);

  ObjectFile file;
  std::vector<ObjectResult> results;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::optional<StepSeconds> seconds;

  /// Hands over the notes and warnings, and then throws if any object has no result.
  void conclude(FileReport& report) const;
};

/// Runs the objects of any files in shared batches.
class ObjectRunner {
 public:
  ObjectRunner(const Engine& engine, const Recipe& recipe, const LabelFilesOptions& options);

  const ObjectRecipe& recipe() const { return recipe_; }
  /// With no objects yet.
  ObjectResults empty_results() const {
    return {.outputs = recipe_.outputs, .notes = recipe_.notes};
  }

  /// What is wrong with one object becomes its `error`.
  void run(std::span<ObjectJob* const> jobs, const Progress& progress);

  using Step = std::function<void(FileTask&, const ObjectJob&)>;
  /// `look` sees a file that has been read, and may skip it. `use` sees its results. Both may be
  /// empty. A file that cannot be read counts as one object.
  ObjectResults run_files(const std::vector<ScanFile>& files, const Step& look, const Step& use);

 private:
  struct Item {
    ObjectJob* job;
    std::size_t object;
    ObjectCloud cloud;

    ObjectResult& result() const { return job->results[object]; }
  };

  void run_batch(std::span<Item> items);
  void infer(std::span<Item* const> items);
  void interpret(const Item& item, std::span<const float> row) const;

  const LabelFilesOptions& options_;
  ObjectRecipe recipe_;
  bool gives_probabilities_;
  std::int64_t batch_rows_;
  Context context_;
  ThreadPool pool_;
};

/// For each file: its `name`, without the extension unless it needs that to stay apart.
std::vector<std::string> sample_names(const std::vector<ScanFile>& files);

}  // namespace pointmill
