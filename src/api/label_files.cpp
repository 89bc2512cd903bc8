#include "pointmill/label_files.h"

#include <map>
#include <optional>
#include <utility>

#include "api/label_outputs.h"
#include "api/scan_access.h"
#include "api/scan_labeller.h"
#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/statistics.h"
#include "engine/build.h"
#include "formats/overwriting.h"
#include "pointmill/preview.h"
#include "scan/file_loop.h"
#include "scan/label_fields.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

// Up to this size, drawing a scan's chunks on the host takes about as long as a GPU's set-up.
constexpr std::int64_t small_points = 1 << 15;
// A point lies in about four windows, so this fills a GPU's batch.
constexpr double group_points = 1 << 18;
// A group's buffers are in host memory.
constexpr std::int64_t least_memory_to_share = 1'000'000'000;

/// What a file has between the steps.
struct Held {
  std::int64_t changed = 0;
  Scan scan;
  std::optional<PreparedScan> prepared;
  std::optional<Labels> labels;
  double reading_seconds = 0;
};

Held& held_by(FileTask& task) { return std::any_cast<Held&>(task.state); }

void append(std::vector<std::string>& texts, const std::vector<std::string>& more) {
  texts.insert(texts.end(), more.begin(), more.end());
}

/// What labelling and evaluating share.
class FileLabeller {
 public:
  FileLabeller(const EngineSource& engine, const Recipe& recipe, const LabelFilesOptions& options)
      : engine_(engine), recipe_(recipe), options_(options) {}

  /// `look` sees a scan that has been read, and may skip it. `use` gets its labels.
  std::vector<FileReport> run(const std::vector<ScanFile>& files,
                              const std::function<void(FileTask&)>& look,
                              const std::function<void(FileTask&)>& use) {
    const FileSteps steps{.start = [&] { start(); },
                          .read =
                              [&](FileTask& task) {
                                read(task);
                                look(task);
                                task.is_open() ? prepare(task) : task.state.reset();
                              },
                          .compute = [&](std::span<FileTask* const> group,
                                         const Progress& progress) { label(group, progress); },
                          .write = [&](FileTask& task) { conclude(task, use); }};
    return for_each_file(files, steps, options_, options_.label.progress);
  }

 private:
  void start() {
    const Engine engine = engine_();
    check_fit(detail::Access::state(engine).program, detail::ScanAccess::data(recipe_));
    labeller_.emplace(engine);
  }

  void read(FileTask& task) const {
    const fs::path& input = task.report.input;
    Stopwatch watch;
    task.state = Held{last_change(input), Scan::read(input, options_.read)};
    held_by(task).reading_seconds = watch.lap();
    task.report.points = held_by(task).scan.size();
  }

  void prepare(FileTask& task) const {
    Held& held = held_by(task);
    const std::int64_t memory = options_.read.memory;
    const bool small = held.scan.size() <= small_points;
    if (small && (memory == 0 || memory >= least_memory_to_share)) {
      task.load = static_cast<double>(held.scan.size()) / group_points;
    }
    held.prepared.emplace(recipe_, held.scan, options_.frame, small ? 1 : options_.threads);
  }

  void conclude(FileTask& task, const std::function<void(FileTask&)>& use) const {
    FileReport& report = task.report;
    const Labels& labels = *held_by(task).labels;
    append(report.notes, labels.notes);
    append(report.warnings, labels.warnings);
    Stopwatch watch;
    use(task);
    report.class_points = count_classes(labels, recipe_.classes().size());
    report.seconds = labels.seconds;
    if (!report.seconds) return;
    *report.seconds += {.reading = held_by(task).reading_seconds, .writing = watch.lap()};
  }

  /// A group is small scans, and at its end perhaps a large one.
  void label(std::span<FileTask* const> group, const Progress& progress) {
    std::vector<PreparedScan> small;
    double total = 1;
    for (FileTask* task : group) {
      if (task->load < 1) small.push_back(*held_by(*task).prepared);
      total += static_cast<double>(task->report.points);
    }
    double done = 0;
    const auto options_for = [&](std::span<FileTask* const> tasks) {
      const double before = done;
      for (const FileTask* task : tasks) done += static_cast<double>(task->report.points);
      LabelOptions own = options_.label;
      own.progress = [&progress, before, part = done - before, total](double share) {
        progress(std::min((before + share * part) / total, 1.0));
      };
      return own;
    };
    if (small.size() > 1) {
      auto labels = labeller_->label_together(small, options_for(group.first(small.size())));
      for (std::size_t index = 0; index < small.size(); ++index) {
        held_by(*group[index]).labels = std::move(labels[index]);
      }
    }
    for (FileTask* const& task : group) {
      task->attempt([&] {
        Held& held = held_by(*task);
        if (!held.labels) held.labels = labeller_->label(*held.prepared, options_for({&task, 1}));
        held.prepared.reset();
      });
    }
  }

  const EngineSource& engine_;
  const Recipe& recipe_;
  const LabelFilesOptions& options_;
  std::optional<ScanLabeller> labeller_;
};

/// Over all shards, so that each of them refuses alike.
void check_outputs(const std::vector<ScanFile>& files, const Recipe& recipe,
                   const LabelFilesOptions& options) {
  require_whole(detail::ScanAccess::data(recipe));
  resolve_class_map(options.write.class_map, recipe.classes());
  std::vector<fs::path> inputs = options.other_inputs;
  std::vector<fs::path> outputs;
  std::map<fs::path, const ScanFile*> sources;
  for (const ScanFile& file : files) {
    if (holds_predictions_alone(file.output) &&
        (options.label.probabilities || options.label.entropy)) {
      fail("'{}' would hold the predictions alone; for more, write another format, such as .npz",
           file.output.string());
    }
    inputs.push_back(file.input);
    std::vector<fs::path> own = label_outputs(file.output, recipe, options.write);
    if (!file.preview.empty()) own.push_back(file.preview);
    for (const fs::path& output : own) {
      outputs.push_back(output);
      if (const auto [other, is_new] = sources.emplace(real_path(output), &file); !is_new) {
        fail("'{}' and '{}' would both be written to '{}'; label them separately",
             other->second->input.string(), file.input.string(), output.string());
      }
    }
  }
  refuse_overwriting(outputs, inputs);
}

}  // namespace

std::vector<FileReport> label_files(const EngineSource& engine, const Recipe& recipe,
                                    const std::vector<ScanFile>& files,
                                    const LabelFilesOptions& options) {
  check_outputs(files, recipe, options);
  WriteOptions writing = options.write;
  if (writing.colour_range == 0) writing.colour_range = options.frame.colour_range;
  const auto skip = [&](FileTask& task) {
    const fs::path& preview = task.report.preview;
    if (!options.resume) return;
    if (!preview.empty() && (!fs::exists(preview) || last_change(preview) < held_by(task).changed))
      return;
    if (has_whole_outputs(task.report, held_by(task).scan, recipe, options)) {
      task.report.status = FileReport::Status::skipped;
    }
  };
  const auto write = [&](FileTask& task) {
    FileReport& report = task.report;
    const Held& held = held_by(task);
    // Its output would be newer than the change, and so pass for complete.
    if (last_change(report.input) != held.changed) {
      fail("'{}' changed while it was labelled; label it again", report.input.string());
    }
    make_folder(report.output.parent_path());
    append(report.warnings, write_labels(report.output, held.scan, recipe, *held.labels, writing));
    if (report.preview.empty()) return;
    make_folder(report.preview.parent_path());
    write_preview(report.preview, held.scan, recipe, *held.labels, options.frame);
  };
  return FileLabeller(engine, recipe, options).run(files, skip, write);
}

std::vector<FileReport> evaluate_files(const EngineSource& engine, const Recipe& recipe,
                                       const std::vector<ScanFile>& files, const std::string& truth,
                                       Evaluation& evaluation, const LabelFilesOptions& options) {
  const auto check = [&](FileTask& task) { evaluation.check_truth(held_by(task).scan, truth); };
  const auto compare = [&](FileTask& task) {
    evaluation.add(held_by(task).scan, *held_by(task).labels, truth);
  };
  return FileLabeller(engine, recipe, options).run(files, check, compare);
}

}  // namespace pointmill
