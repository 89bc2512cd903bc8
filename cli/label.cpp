#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>

#include "commands.h"
#include "objects.h"
#include "output.h"
#include "pointmill/preview.h"

namespace pointmill::cli {
namespace {

namespace fs = std::filesystem;

bool has_many(const LabelArguments& arguments) {
  const fs::path first = arguments.scans[0];
  return arguments.scans.size() > 1 || (fs::is_directory(first) && !Scan::recognises(first));
}

/// The scans, each with an output that is known to be writable.
std::vector<ScanFile> plan_files(const LabelArguments& arguments) {
  const std::vector<fs::path> inputs(arguments.scans.begin(), arguments.scans.end());
  const fs::path output = arguments.output;
  if (output.empty()) throw UsageError("-o needs the name of a file or folder");
  const bool many = has_many(arguments);
  if (fs::is_directory(output) || !output.has_extension() || (many && !is_label_format(output))) {
    return mirror_scans(inputs, output, arguments.format);
  }
  if (many) {
    throw UsageError(
        fmt::format("several scans need a folder for -o, not '{}'; the results for whole objects "
                    "may also be one .json or .csv file",
                    output.string()));
  }
  if (!is_label_format(output)) {
    throw UsageError(
        fmt::format("-o takes a folder (end it with /), or a file such as .ply, .las, .laz, .pcd, "
                    ".csv, .npz or "
                    ".npy, not '{}'",
                    output.string()));
  }
  if (!arguments.format.empty()) {
    throw UsageError("--format is for an output folder; a file's extension names its format");
  }
  check_output(output, {arguments.scans[0], arguments.model, arguments.recipe});
  return {{inputs[0], inputs[0].filename(), output}};
}

void plan_previews(const LabelArguments& arguments, std::vector<ScanFile>& files) {
  fs::path path = arguments.preview;
  if (path.empty()) return;
  if (is_preview_format(path) && !has_many(arguments)) {
    check_output(path, {});
    files.front().preview = path;
    return;
  }
  if (is_preview_format(path))
    path.replace_extension();
  else if (path.has_extension() && !fs::is_directory(path)) {
    throw UsageError("--preview takes a .png file, or a folder (end it with /)");
  }
  check_folder(path, {}, {});
  for (ScanFile& file : files) file.preview = (path / file.name).replace_extension(".png");
}

Json describe_file(const FileReport& report) {
  const std::array<std::string, 4> statuses{"not_reached", "done", "skipped", "failed"};
  const bool written =
      report.status == FileReport::Status::done || report.status == FileReport::Status::skipped;
  const std::vector<std::int64_t>& counts = report.class_points;
  return Json::object(
      {{"input", report.input.string()},
       {"output", written ? Json(report.output.string()) : Json()},
       {"status", statuses[static_cast<std::size_t>(report.status)]},
       {"error", report.status == FileReport::Status::failed ? Json(report.error) : Json()},
       {"points", report.points},
       {"labelled", std::reduce(counts.begin(), counts.end())},
       {"class_points", counts},
       {"notes", report.notes},
       {"warnings", report.warnings}});
}

Json describe_class(const ClassInfo& info) {
  return Json::object(
      {{"name", info.name}, {"colour", std::vector<int>(info.colour.begin(), info.colour.end())}});
}

}  // namespace

void label(const LabelArguments& arguments, const SharedFlags& flags) {
  // Only the recipe tells whether a table is to hold points, or results for whole objects.
  const bool is_table = is_results_file(arguments.output);
  std::vector<ScanFile> files = is_table ? std::vector<ScanFile>() : plan_files(arguments);
  const ClassMap class_map =
      arguments.class_map ? load_class_map(*arguments.class_map) : ClassMap();
  Labelling labelling(arguments, flags, arguments.output);
  LabelFilesOptions options = labelling.options();
  options.label.probabilities = arguments.probabilities;
  options.label.entropy = arguments.entropy;
  options.write = {.class_colours = arguments.class_colours,
                   .class_files = arguments.class_files,
                   .class_map = class_map};
  options.shard = arguments.shard;
  options.resume = arguments.resume;
  options.other_inputs = {arguments.model, arguments.recipe, arguments.class_map.value_or("")};
  if (is_for_objects(labelling.recipe()))
    return label_whole_objects(arguments, flags, labelling, options);
  if (is_table) files = plan_files(arguments);
  plan_previews(arguments, files);

  const auto reports = label_files(labelling.engine(), labelling.recipe(), files, options);
  if (std::ranges::count(reports, FileReport::Status::skipped, &FileReport::status) > 0) {
    tell("note",
         "--resume cannot know if the outputs that it kept came from this model, recipe, "
         "seed and flags");
  }
  if (flags.json) {
    labelling.print_json({{"scans", Json::array(reports, describe_file)},
                          {"classes", Json::array(labelling.recipe().classes(), describe_class)}},
                         reports);
  }
  summarise(reports);
}

}  // namespace pointmill::cli
