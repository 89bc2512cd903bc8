#include "labelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "pointmill/objects.h"

namespace pointmill::cli {
namespace {

using Status = FileReport::Status;

/// One thread says all of this, so that its order is always the same.
Engine load_and_tell(const std::string& model, const EngineOptions& options, bool default_recipe) {
  Engine engine = load_engine(model, options);
  if (!default_recipe) return engine;
  const Recipe recipe = Recipe::default_for(engine);
  const std::string which =
      recipe.name() == "stored"
          ? "in the engine file"
          : fmt::format("'{}' for a model with {} inputs and {} {}", recipe.name(),
                        engine.inputs().front().channels, engine.outputs().front().channels,
                        is_for_objects(recipe) ? "numbers for each cloud" : "classes");
  tell("note", fmt::format("taking the recipe {}; --recipe chooses another", which));
  return engine;
}

void tell_end(const FileReport& report) {
  const std::string input = printable(report.input);
  tell_each("note: " + input, report.notes);
  tell_each("warning: " + input, report.warnings);
  if (report.status == Status::failed) return tell("error", report.error);
  if (report.output.empty()) return;
  tell(report.status == Status::skipped ? "kept" : "wrote",
       fmt::format("{}, {} points", printable(report.output), report.points));
  if (report.status == Status::done && !report.preview.empty())
    tell("wrote", printable(report.preview));
}

void tell_passed_over(const std::vector<std::string>& files) {
  if (files.empty()) return;
  constexpr std::size_t shown = 8;
  std::string names;
  for (const std::string& file : std::span(files).first(std::min(files.size(), shown))) {
    names += (names.empty() ? "" : ", ") + printable(file);
  }
  tell("note",
       fmt::format("passing over what is not known as a scan: {}{}; name a file by itself "
                   "to see why",
                   names,
                   files.size() > shown ? fmt::format(" and {} more", files.size() - shown) : ""));
}

std::optional<StepSeconds> total_seconds(const std::vector<FileReport>& reports) {
  std::optional<StepSeconds> total;
  for (const FileReport& report : reports) {
    if (report.seconds) total = total.value_or(StepSeconds()) += *report.seconds;
  }
  return total;
}

std::int64_t count(const std::vector<FileReport>& reports, Status status) {
  return std::ranges::count(reports, status, &FileReport::status);
}

}  // namespace

Labelling::Labelling(const ScanArguments& arguments, const SharedFlags& flags,
                     const std::string& output)
    : arguments_(arguments), flags_(flags) {
  // Mistakes that are quick to find come before the model is compiled.
  if (const std::string& file = arguments.scans.front(); arguments.scans.size() == 1 &&
                                                         !std::filesystem::is_directory(file) &&
                                                         !Scan::recognises(file)) {
    Scan::read(file, flags.read);  // Throws the reason.
  }
  for (const auto& file :
       find_other_files({arguments.scans.begin(), arguments.scans.end()}, output)) {
    passed_over_.push_back(file);
  }
  tell_passed_over(passed_over_);
  if (!arguments.recipe.empty()) recipe_ = Recipe::load(arguments.recipe);
  engine_ = std::async(load_and_tell, arguments.model, flags.engine, !recipe_);
  recipe_ = recipe_ ? recipe_->fitted_to(arguments.model) : Recipe::default_for(arguments.model);
}

EngineSource Labelling::engine() const {
  return [this] { return engine_.get(); };
}

LabelFilesOptions Labelling::options() {
  LabelFilesOptions options;
  options.read = flags_.read;
  options.threads = flags_.engine.threads;
  options.frame = arguments_.frame;
  options.label.seed = arguments_.seed;
  options.label.fragments = arguments_.fragments;
  options.label.progress = [this](double share) { share < 1 ? bar_.show(share) : bar_.hide(); };
  options.finished = [this](const FileReport& report) {
    bar_.hide();
    tell_end(report);
  };
  return options;
}

void Labelling::print_json(Json::Members results, const std::vector<FileReport>& reports) const {
  std::vector<Json> failures;
  for (const FileReport& report : reports) {
    if (report.status != Status::failed) continue;
    failures.push_back(Json::object({{"input", report.input.string()}, {"error", report.error}}));
  }
  results.insert(results.end(), {{"failed", failures},
                                 {"passed_over", passed_over_},
                                 {"recipe", recipe().name()},
                                 {"seed", arguments_.seed},
                                 {"device", to_string(engine_.get().device())},
                                 {"precision", to_string(engine_.get().precision())}});
  if (const std::optional<StepSeconds> seconds = total_seconds(reports)) {
    results.emplace_back("seconds", Json::object({{"reading", seconds->reading},
                                                  {"normals", seconds->normals},
                                                  {"grid_sampling", seconds->grid_sampling},
                                                  {"network", seconds->network},
                                                  {"mapping_back", seconds->mapping_back},
                                                  {"writing", seconds->writing}}));
  }
  Json::object(results).print();
}

void summarise(const std::vector<FileReport>& reports) {
  const std::int64_t failed = count(reports, Status::failed);
  const std::int64_t left = count(reports, Status::not_reached);
  if (const std::optional<StepSeconds> seconds = total_seconds(reports)) {
    const auto& [reading, normals, sampling, network, mapping, writing] = *seconds;
    tell("time",
         fmt::format("reading {:.1f} ms, normals {:.1f}, grid sampling {:.1f}, network {:.1f}, "
                     "mapping back {:.1f}, writing {:.1f}",
                     1e3 * reading, 1e3 * normals, 1e3 * sampling, 1e3 * network, 1e3 * mapping,
                     1e3 * writing));
  }
  if (reports.size() != 1) {
    tell("summary", fmt::format("{} scans: {} labelled, {} skipped, {} failed{}", reports.size(),
                                count(reports, Status::done), count(reports, Status::skipped),
                                failed, left > 0 ? fmt::format(", {} not reached", left) : ""));
    for (const FileReport& report : reports) {
      if (report.status == Status::failed) tell("failed", printable(report.input));
    }
  }
  if (left > 0)
    throw Error("there is no room for more outputs; make some, and go on with --resume");
  if (failed > 0) throw ReportedFailure();
}

}  // namespace pointmill::cli
