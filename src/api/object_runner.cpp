#include "api/object_runner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "api/scan_access.h"
#include "base/fail.h"
#include "base/statistics.h"
#include "engine/build.h"
#include "scan/objects/object_fit.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t least_object_rows = 32;  // So that a batch's results are bounded too.

using HeldJob = std::shared_ptr<ObjectJob>;

ObjectJob& job_of(FileTask& task) { return *std::any_cast<HeldJob&>(task.state); }

ObjectRecipe fitted(const Engine& engine, const Recipe& recipe) {
  return fit_object_recipe(detail::Access::state(engine).program,
                           detail::ScanAccess::data(recipe.fitted_to(engine)));
}

void add_once(std::vector<std::string>& texts, const std::string& text) {
  if (!text.empty() && std::ranges::count(texts, text) == 0) texts.push_back(text);
}

}  // namespace

std::vector<std::string> sample_names(const std::vector<ScanFile>& files) {
  const auto stem_of = [](const ScanFile& file) {
    std::error_code ignored;
    const bool is_dots = file.name.stem().string().find_first_not_of('.') == std::string::npos;
    return is_dots || fs::is_directory(file.input, ignored)
               ? file.name
               : fs::path(file.name).replace_extension();
  };
  std::map<fs::path, int> claims;
  for (const ScanFile& file : files) {
    ++claims[stem_of(file)];
    // Cloud 0 of a.npy is not a/0.ply.
    for (fs::path name = file.name; name.has_filename(); name = name.parent_path()) ++claims[name];
  }
  std::vector<std::string> names;
  for (const ScanFile& file : files) {
    const fs::path stem = stem_of(file);
    names.push_back((claims[stem] > 1 ? file.name : stem).string());
  }
  return names;
}

ObjectJob::ObjectJob(const PointTable& table, const ObjectRecipe& recipe, const FrameOptions& frame,
                     const std::string& name)
    : file(table, recipe, frame), notes(file.notes()), warnings(file.warnings()) {
  if (recipe.base.grid) seconds = {.normals = file.normal_seconds()};
  for (std::size_t object = 0; object < file.size(); ++object) {
    results.push_back({.name = name + file.suffix(object)});
  }
}

void ObjectJob::conclude(FileReport& report) const {
  report.notes = notes;
  report.warnings = warnings;
  report.seconds = seconds;
  const auto has_failed = [](const ObjectResult& result) { return !result.error.empty(); };
  const auto first = std::ranges::find_if(results, has_failed);
  if (first == results.end()) return;
  if (results.size() == 1) fail("cannot label '{}': {}", file.table().name, first->error);
  fail("cannot label {} of the {} objects in '{}'; '{}': {}",
       std::ranges::count_if(results, has_failed), results.size(), file.table().name, first->name,
       first->error);
}

ObjectRunner::ObjectRunner(const Engine& engine, const Recipe& recipe,
                           const LabelFilesOptions& options)
    : options_(options),
      recipe_(fitted(engine, recipe)),
      gives_probabilities_(gives_probabilities(detail::Access::state(engine).program)),
      batch_rows_(engine.device().kind == DeviceKind::cpu ? 1 << 17 : 1 << 20),
      context_(engine),
      pool_(options.threads) {
  if (options.frame.trim || options.frame.split) {
    fail("--trim and --split are for rooms; --split-by FIELD tells the objects of a file apart");
  }
  if (options.label.fragments) fail("--fragments is for models that label points, not objects");
  const WriteOptions& write = options.write;
  if (options.label.probabilities || options.label.entropy || write.class_colours ||
      write.class_files || !write.class_map.empty()) {
    fail(
        "the model gives one result for a whole object, so --probabilities, --entropy and the "
        "--class options do not apply");
  }
}

void ObjectRunner::run(std::span<ObjectJob* const> jobs, const Progress& progress) {
  std::size_t total = 0;
  for (const ObjectJob* job : jobs) total += job->file.size();
  std::vector<Item> items;
  std::int64_t rows = 0;
  for (std::size_t done = 0; ObjectJob * job : jobs) {
    for (std::size_t object = 0; object < job->file.size(); ++object) {
      items.push_back({job, object});
      rows += std::max(job->file.most_rows(object), least_object_rows);
      if (++done < total && rows < batch_rows_) continue;
      run_batch(items);
      items.clear();
      rows = 0;
      job->file.table().release();
      if (progress) progress(static_cast<double>(done) / static_cast<double>(total));
    }
  }
}

void ObjectRunner::run_batch(std::span<Item> items) {
  pool_.for_each(std::ssize(items), [&](std::int64_t index, int /*thread*/) {
    Item& item = items[index];
    try {
      item.cloud = item.job->file.describe(item.object, options_.label.seed);
    } catch (const Error& error) {
      item.result().error = error.what();
    }
  });
  std::vector<Item*> ready;
  for (Item& item : items) {
    if (item.result().error.empty()) ready.push_back(&item);
    for (const std::string& warning : item.cloud.warnings) add_once(item.job->warnings, warning);
    if (item.job->seconds) *item.job->seconds += item.cloud.seconds;
  }
  if (!ready.empty()) infer(ready);
}

void ObjectRunner::infer(std::span<Item* const> items) {
  Stopwatch watch;
  std::vector<float> points;
  std::vector<float> cells;
  std::vector<std::int64_t> offset;
  for (const Item* item : items) {
    const VoxelRows& own = item->cloud.rows;
    points.insert(points.end(), own.features.begin(), own.features.end());
    cells.insert(cells.end(), own.cells.begin(), own.cells.end());
    offset.push_back((offset.empty() ? 0 : offset.back()) + item->cloud.points);
  }
  BatchView batch{points, offset};
  if (recipe_.base.grid) batch.inputs = {{cells_input, cells}};
  Result result;
  std::string error;
  try {
    result = context_.run(batch);
  } catch (const Error& failure) {
    error = failure.what();
  }
  const double row_seconds = watch.lap() / static_cast<double>(offset.back());
  for (const Item* item : items) {
    std::optional<StepSeconds>& seconds = item->job->seconds;
    if (seconds) seconds->network += row_seconds * static_cast<double>(item->cloud.points);
  }
  // Halving finds the object that overflowed, and suits a card that is short of memory.
  if (items.size() > 1 && (!error.empty() || !result.notes.empty())) {
    infer(items.first(items.size() / 2));
    return infer(items.subspan(items.size() / 2));
  }
  if (!error.empty()) {
    items.front()->result().error = error;
    return;
  }
  for (const std::string& note : result.notes) add_once(items.front()->job->notes, note);
  const std::span<const float> rows = result.outputs.front();
  const std::size_t width = rows.size() / items.size();
  for (std::size_t index = 0; index < items.size(); ++index) {
    interpret(*items[index], rows.subspan(index * width, width));
  }
}

void ObjectRunner::interpret(const Item& item, std::span<const float> row) const {
  ObjectResult& result = item.result();
  std::vector<double> values(row.begin(), row.end());
  item.job->file.map_back(item.cloud, values);
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    result.error = "the model's result is not finite; look for huge features, or broken weights";
    return;
  }
  if (recipe_.classifies()) {
    const auto best = std::ranges::max_element(values);
    double sum = 0;
    for (const double score : values) sum += std::exp(score - *best);
    result.prediction = static_cast<int>(best - values.begin());
    result.confidence = gives_probabilities_ ? *best : 1 / sum;
  }
  result.points = item.cloud.points;
  result.values = std::move(values);
}

ObjectResults ObjectRunner::run_files(const std::vector<ScanFile>& files, const Step& look,
                                      const Step& use) {
  std::map<fs::path, std::string> names;
  for (std::size_t index = 0; const std::string& name : sample_names(files)) {
    names[files[index++].name] = name;
  }
  const auto read = [&](FileTask& task) {
    Stopwatch watch;
    const Scan scan = Scan::read(task.report.input, options_.read);
    task.report.points = scan.size();
    task.load = static_cast<double>(scan.size()) / static_cast<double>(batch_rows_);
    task.state = std::make_shared<ObjectJob>(detail::ScanAccess::data(scan), recipe_,
                                             options_.frame, names.at(task.report.name));
    if (auto& seconds = job_of(task).seconds) seconds->reading = watch.lap() - seconds->normals;
    if (look) look(task, job_of(task));
  };
  const auto compute = [&](std::span<FileTask* const> group, const Progress& progress) {
    std::vector<ObjectJob*> jobs;
    for (FileTask* task : group) jobs.push_back(&job_of(*task));
    run(jobs, progress);
  };
  std::map<fs::path, std::vector<ObjectResult>> found;
  const auto write = [&](FileTask& task) {
    ObjectJob& job = job_of(task);
    Stopwatch watch;
    if (use) use(task, job);
    if (job.seconds) job.seconds->writing = watch.lap();
    found[task.report.name] = job.results;
    job.conclude(task.report);
  };
  ObjectResults results = empty_results();
  results.files =
      for_each_file(files, {[] {}, read, compute, write}, options_, options_.label.progress);
  for (const FileReport& report : results.files) {
    if (const auto own = found.find(report.name); own != found.end()) {
      std::ranges::move(own->second, std::back_inserter(results.objects));
    } else if (report.status == FileReport::Status::failed) {
      results.objects.push_back({names.at(report.name), report.error});
    }
  }
  return results;
}

}  // namespace pointmill
