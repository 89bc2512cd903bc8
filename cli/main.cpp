// The grammar of the command line. It is all here because CLI11 is slow to compile.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <limits>
#include <new>

#include "autocast.h"
#include "commands.h"
#include "console.h"
#include "numbers.h"
#include "pointmill/error.h"
#include "pointmill/frame.h"
#include "signals.h"

namespace pointmill::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// An option whose text goes to `read`. What that throws is wrong usage.
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& help,
                        const std::function<void(const std::string&)>& read) {
  const auto checked = [=](const std::string& text) {
    try {
      read(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help);
}

template <typename Number>
void add_number(CLI::App& command, const std::string& name, Number& value, Number lowest,
                Number highest, const std::string& help) {
  const auto read = [=, &value](const std::string& text) {
    value = parse_number(text, lowest, highest);
  };
  add_parsed(command, name, fmt::format("{} (default: {})", help, value), read)->type_name("N");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      SharedFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  EngineOptions& engine = flags.engine;
  add_parsed(command, "--device", "auto (default), cpu, cuda, cuda:N or reference",
             [&](const std::string& text) { engine.device = parse_device(text); });
  add_parsed(command, "--precision", "auto (default), fp32, tf32, bf16, fp16, fp8, int8 or e5m2",
             [&](const std::string& text) { engine.precision = parse_precision(text); });
  add_parsed(command, "--threads", "CPU threads; 0 takes every core (default: 0)",
             [&](const std::string& text) {
               engine.threads = flags.read.threads = parse_number(text, 0, 1024);
             })
      ->type_name("N");
  command.add_option("--skip-pass", engine.skipped_passes, "A pass that inspect lists, or all")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_flag("--json", flags.json, "Print one JSON object on standard output");
  return command;
}

void add_model(CLI::App& command, std::string& model) {
  command
      .add_option("MODEL", model,
                  "An ONNX file, a checkpoint, a folder with one, or an engine file")
      ->required();
}

/// The same as `add_parsed`, for an option that may be repeated.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& help,
                          const std::function<void(const std::string&)>& read) {
  return add_parsed(command, name, help, read)->trigger_on_parse();
}

FrameOptions::Fill parse_fill(const std::string& text) {
  const std::size_t sign = text.rfind('=');
  if (sign == 0 || sign == std::string::npos) throw Error("write FIELD=VALUE, such as colour=128");
  return {text.substr(0, sign), parse_number(text.substr(sign + 1), -1e30, 1e30)};
}

void add_frame(CLI::App& command, FrameOptions& frame) {
  add_parsed(command, "--units", "Of the scan: m, cm, mm, ft, us-ft, in, or metres in a unit",
             [&](const std::string& text) { frame.metres_per_unit = parse_unit(text); })
      ->type_name("UNIT");
  add_parsed(command, "--up", "The scan's axis that points up: z (default), y, x, -z, -y or -x",
             [&](const std::string& text) { frame.up = parse_axis(text); })
      ->type_name("AXIS");
  add_parsed(command, "--colour-range,--color-range", "The stored value of white",
             [&](const std::string& text) { frame.colour_range = parse_number(text, 1.0, 0x1p32); })
      ->type_name("N");
  add_repeated(command, "--fill", "A value for a field that the scan lacks, such as colour=128",
               [&](const std::string& text) { frame.fill.push_back(parse_fill(text)); })
      ->type_name("FIELD=VALUE");
  command.add_flag("--trim", frame.trim, "Leave stray points without a prediction");
  command.add_flag("--split", frame.split,
                   "Also label rooms that lie apart, and storeys, one by one");
  command.add_option("--split-by", frame.split_by, "Label the points of each value by themselves")
      ->type_name("FIELD");
}

constexpr const char* recipe_help =
    "A preset, such as s3dis; JSON or its file; or Pointcept's config.py";

void add_columns(CLI::App& command, const std::string& name, std::string& columns) {
  command.add_option(name, columns, "What a text, NPY or .bin scan holds, as in x,y,z,-,r,g,b")
      ->type_name("NAMES");
}

void add_reading(CLI::App& command, ReadOptions& options) {
  add_columns(command, "--columns", options.columns);
  add_parsed(command, "--memory", "The most to take, such as 2G (default: half of what is free)",
             [&](const std::string& text) { options.memory = parse_bytes(text); })
      ->type_name("SIZE");
  add_parsed(command, "--temp-dir", "For what does not fit (default: $TMPDIR, /var/tmp or /tmp)",
             [&](const std::string& text) { options.temporary_folder = text; })
      ->type_name("FOLDER");
}

void add_scans(CLI::App& command, ScanArguments& arguments) {
  add_model(command, arguments.model);
  command.add_option("SCAN", arguments.scans, "Scans in any format, or folders of them")
      ->required();
  command.add_option("--recipe", arguments.recipe, recipe_help)->type_name("NAME_OR_FILE");
  add_frame(command, arguments.frame);
  add_number<std::uint64_t>(command, "--seed", arguments.seed, 0,
                            std::numeric_limits<std::uint64_t>::max(), "For the random draws");
  command.add_flag("--fragments", arguments.fragments,
                   "For a voxel model: as many passes as it takes to see every point");
}

Shard parse_shard(const std::string& text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) throw Error("write I/N, such as 0/4 for the first of four");
  const int count = parse_number(text.substr(slash + 1), 1, std::numeric_limits<int>::max());
  return {parse_number(text.substr(0, slash), 0, count - 1), count};
}

void add_label(CLI::App& app, LabelArguments& arguments, SharedFlags& flags) {
  CLI::App& command = add_command(app, "label", "Give every point of a scan a class", flags);
  add_reading(command, flags.read);
  add_scans(command, arguments);
  command
      .add_option("-o,--output", arguments.output,
                  "A folder, or a file: .npy holds the predictions alone")
      ->type_name("PATH")
      ->required();
  command
      .add_option("--format", arguments.format, "In a folder: an extension (default: each scan's)")
      ->type_name("EXTENSION");
  command.add_flag("--probabilities", arguments.probabilities, "Add a field for each class");
  command.add_flag("--entropy", arguments.entropy, "Add the entropy of the probabilities");
  command.add_flag("--class-colours,--class-colors", arguments.class_colours,
                   "Colour the points by class, and keep their own colour in other fields");
  command.add_flag("--class-files", arguments.class_files, "Also write a file for each class");
  add_parsed(command, "--class-map", "Set the LAS classification: floor=2,wall=6 or a JSON file",
             [&](const std::string& text) { arguments.class_map = text; })
      ->type_name("MAP");
  command
      .add_option("--preview", arguments.preview, "Also draws each scan: a .png file or a folder")
      ->type_name("PATH");
  command.add_flag("--resume", arguments.resume, "Skip scans whose outputs are complete");
  add_parsed(command, "--shard", "Take every Nth scan, from number I on; I counts from 0",
             [&](const std::string& text) { arguments.shard = parse_shard(text); })
      ->type_name("I/N");
  command.callback([&] { label(arguments, flags); });
}

void add_eval(CLI::App& app, EvalArguments& arguments, SharedFlags& flags) {
  CLI::App& command = add_command(app, "eval", "Score a model on labelled scans", flags);
  add_reading(command, flags.read);
  add_scans(command, arguments);
  command
      .add_option("--truth,--targets", arguments.truth,
                  "The field with the true classes (default: label); for whole objects\nalso "
                  "'folder', or an NPY, JSON or CSV file")
      ->type_name("FIELD|FILE");
  command.callback([&] { eval(arguments, flags); });
}

/// Returns the option for the points.
CLI::Option* add_batch(CLI::App& command, BatchArguments& arguments) {
  CLI::Option* points = command.add_option("POINTS", arguments.points,
                                           "NPY: [points, channels] or [clouds, points, channels]");
  command.add_option("--offset", arguments.offset, "NPY: each cloud's end (default: one cloud)")
      ->type_name("FILE")
      ->needs(points);
  command.add_option("--input", arguments.inputs, "Another input of the model")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->needs(points);
  return points;
}

void add_run(CLI::App& app, RunArguments& arguments, SharedFlags& flags) {
  CLI::App& command = add_command(app, "run", "Run a model on an array of points", flags);
  add_model(command, arguments.model);
  add_batch(command, arguments.batch)->required();
  command.add_option("-o,--output", arguments.output, "NPY: the model's first output")
      ->type_name("FILE")
      ->required();
  command.callback([&] { run(arguments, flags); });
}

void add_bench(CLI::App& app, BenchArguments& arguments, SharedFlags& flags) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  CLI::App& command = add_command(app, "bench", "Time a model on given or random points", flags);
  add_model(command, arguments.model);
  add_number<std::int64_t>(command, "--points", arguments.points, 1, most,
                           "Points in a random cloud");
  add_number<std::int64_t>(command, "--clouds", arguments.clouds, 1, most,
                           "Random clouds in a call");
  add_batch(command, arguments.batch)->excludes("--points", "--clouds");
  add_number(command, "--seconds", arguments.seconds, 0.0, 3600.0, "How long to measure");
  command.add_flag("--no-stages", arguments.no_stages, "Leave out the table of stages");
  command.callback([&] { bench(arguments, flags); });
}

/// A number that has no default, and means nothing without `needed`, if there is one.
template <typename Number, typename Target>
void add_setting(CLI::App& command, const std::string& name, Target& value, Number lowest,
                 Number highest, const std::string& help, CLI::Option* needed) {
  const auto read = [=, &value](const std::string& text) {
    value = parse_number(text, lowest, highest);
  };
  CLI::Option* option = add_parsed(command, name, help, read)->type_name("N");
  if (needed != nullptr) option->needs(needed);
}

/// Returns the option for the files. The names of the other two start with `prefix`.
CLI::Option* add_data(CLI::App& command, const std::string& name, const std::string& prefix,
                      CalibrationData& data) {
  const auto take_files = [&](const std::vector<std::string>& files) {
    data.files.assign(files.begin(), files.end());
  };
  CLI::Option* files = command.add_option_function<std::vector<std::string>>(
      name, take_files, "Scans, NPY arrays of features, or folders of them");
  add_parsed(command, prefix + "offset", "NPY: each cloud's end, for a single array",
             [&](const std::string& text) { data.offset = text; })
      ->type_name("FILE")
      ->needs(files);
  add_repeated(command, prefix + "input", "Another input of the model, for a single array",
               [&](const std::string& text) { data.inputs.push_back(split_input(text)); })
      ->type_name("NAME=FILE")
      ->needs(files);
  add_columns(command, prefix + "columns", data.columns);
  return files->type_name("DATA");
}

/// Returns the option for the data.
CLI::Option* add_search(CLI::App& command, CalibrationData& data, std::string& recipe,
                        Budget& budget) {
  CLI::Option* calibrate = add_data(command, "--calibrate", "--", data);
  command.add_option("--recipe", recipe, recipe_help)->type_name("NAME_OR_FILE");
  add_frame(command, data.frame);
  add_setting(command, "--min-agreement", budget.min_agreement, 0.0, 100.0,
              "Percent of labels that must equal FP32's (default for classes: 99.5)", calibrate);
  add_setting(command, "--max-accuracy-drop", budget.max_accuracy_drop, 0.0, 100.0,
              "Points of accuracy that may be lost on labelled scans", calibrate);
  add_setting(command, "--max-error", budget.max_error, 0.0, 1.0,
              "Relative error of each output (default for regression: 0.01)", calibrate);
  return calibrate;
}

CLI::Option* add_method(CLI::App& command, CalibrationMethod& method) {
  return add_parsed(command, "--method", "max (default), percentile, mse or entropy",
                    [&](const std::string& text) { method = parse_calibration_method(text); });
}

void add_pins(CLI::App& command, std::vector<Pin>& pins) {
  add_repeated(command, "--pin", "Fixes the precision of layers by name; * and ? are wild",
               [&](const std::string& text) { pins.push_back(parse_pin(text)); })
      ->type_name("PATTERN=PRECISION");
}

/// Returns the option for the data.
CLI::Option* add_planning(CLI::App& command, BuildOptions& options) {
  CLI::Option* calibrate = add_search(command, options.data, options.recipe, options.budget);
  add_method(command, options.method)->needs(calibrate);
  add_pins(command, options.pins);
  add_parsed(command, "--plan", "A saved plan to follow", [&](const std::string& text) {
    options.plan = text;
  })->type_name("FILE");
  return calibrate;
}

void add_build(CLI::App& app, BuildArguments& arguments, SharedFlags& flags) {
  constexpr std::int64_t most = 1 << 25;
  CLI::App& command =
      add_command(app, "build", "Choose each layer's precision, and write an engine", flags);
  BuildOptions& options = arguments.options;
  command.add_option("MODEL", arguments.model, "An ONNX file, a checkpoint, or a folder with one")
      ->required();
  command.add_option("-o,--output", arguments.output, "The engine file")
      ->type_name("FILE")
      ->required();
  CLI::Option* calibrate = add_planning(command, options);
  add_setting<std::int64_t>(command, "--points", options.points, 1, most,
                            "Points in a cloud that is timed (default: as in the data)", calibrate);
  add_setting<std::int64_t>(command, "--clouds", options.clouds, 1, most,
                            "Clouds in a call that is timed (default: enough to fill the device)",
                            calibrate);
  command.add_option("--save-plan", arguments.save_plan, "Also writes the plan, as JSON")
      ->type_name("FILE");
  command.callback([&] { build(arguments, flags); });
}

void add_export(CLI::App& app, BuildArguments& arguments, SharedFlags& flags) {
  constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max();
  CLI::App& command =
      add_command(app, "export", "Write the rewritten network as typed ONNX, for TensorRT", flags);
  BuildOptions& options = arguments.options;
  add_model(command, arguments.model);
  command.add_option("-o,--output", arguments.output, "The ONNX file")
      ->type_name("FILE")
      ->required();
  add_planning(command, options);
  add_number<std::int64_t>(command, "--points", options.points, 0, most,
                           "Fixes the size of the point axis; 0 leaves it dynamic");
  add_number<std::int64_t>(command, "--clouds", options.clouds, 0, most,
                           "Fixes the size of the batch axis; 0 leaves it dynamic");
  command.callback([&] { export_model(arguments, flags); });
}

void add_study(CLI::App& app, StudyArguments& arguments, SharedFlags& flags) {
  constexpr std::int64_t most = 1 << 25;
  CLI::App& command =
      add_command(app, "study", "Measure every precision, and write a report", flags);
  StudyOptions& options = arguments.options;
  command.add_option("MODEL", arguments.model, "An ONNX file, a checkpoint, or a folder with one")
      ->required();
  command.add_option("-o,--output", arguments.output, "For study.json, study.md and study.html")
      ->type_name("FOLDER")
      ->required();
  add_search(command, options.calibration, options.recipe, options.budget)->required();
  add_data(command, "--test", "--test-", options.test)->required();
  add_number<std::int64_t>(command, "--calibration-points", options.calibration_points, 1, most,
                           "About the most points to calibrate on");
  add_number<std::int64_t>(command, "--test-points", options.test_points, 1, most,
                           "About the most points to test on");
  add_number<std::int64_t>(command, "--clouds", options.clouds, 1, 8192,
                           "Clouds in the larger calls that are timed");
  add_number(command, "--seconds", options.seconds, 0.0, 3600.0, "How long to measure each time");
  command.callback([&] {
    options.test.frame = options.calibration.frame;
    study(arguments, flags);
  });
}

void add_cast(CLI::App& app, CastArguments& arguments) {
  CLI::App& command = *app.add_subcommand("cast", "Write any ONNX model in lower precision");
  CastOptions& options = arguments.options;
  command.add_option("MODEL", arguments.model, "An ONNX file, or a folder with one")->required();
  command.add_option("-o,--output", arguments.output, "The typed ONNX file")
      ->type_name("FILE")
      ->required();
  add_parsed(command, "--precision", "fp16 (default), bf16, fp8 or int8",
             [&](const std::string& text) {
               const Precision precision = parse_precision(text);
               if (precision != Precision::automatic) options.precision = precision;
             });
  CLI::Option* calibrate = add_search(command, options.data, options.recipe, options.budget);
  calibrate->description("NPZ, NPY or Polygraphy JSON files, scans, or folders of them");
  // Random inputs stand in for data.
  for (const char* limit : {"--min-agreement", "--max-error"}) {
    command.get_option(limit)->remove_needs(calibrate);
  }
  command.get_option("--max-error")->description("Relative error of each output (default: 0.01)");
  add_method(command, options.method)->needs(calibrate);
  add_pins(command, options.pins);
  CLI::Option* target =
      command
          .add_option("--target", options.target,
                      "cuda, cuda:N, cpu or a profile: lowers only what is faster there")
          ->type_name("DEVICE_OR_FILE");
  add_parsed(command, "--save-profile", "Also writes the target's timings, as JSON",
             [&](const std::string& text) { options.save_profile = text; })
      ->type_name("FILE")
      ->needs(target);
  command.add_flag_callback(
      "--lower-io-types", [&] { options.keep_io_types = false; },
      "Gives float inputs and outputs the 16-bit type too");
  add_setting(command, "--opset", options.opset, 1, 1000,
              "The least opset to write (default: the model's, or what the types need)", nullptr);
  add_parsed(command, "--device", "auto or cpu: errors are measured on the CPU; see --target",
             [](const std::string& text) {
               if (parse_device(text).kind != DeviceKind::cuda) return;
               throw Error("cast measures errors on the CPU; --target cuda times a GPU");
             });
  add_number(command, "--threads", options.threads, 0, 1024, "CPU threads; 0 takes every core");
  command.add_flag("--all-nodes", arguments.all_nodes,
                   "List every node, not only products and those kept");
  command.add_flag("--json", arguments.json, "Print one JSON object on standard output");
  command.footer(autocast_help);
  command.callback([&] { cast(arguments); });
}

void add_inspect(CLI::App& app, InspectArguments& arguments, SharedFlags& flags) {
  CLI::App& command = add_command(app, "inspect", "Describe a scan or a model", flags);
  command.add_option("FILE", arguments.file, "A scan, a model or an engine file")->required();
  command.add_option("--recipe", arguments.recipe, "To check a scan against (default: s3dis)")
      ->type_name("NAME_OR_FILE");
  add_reading(command, flags.read);
  add_frame(command, arguments.frame);
  command.add_option("--preview", arguments.preview, "Also draws a scan")->type_name("FILE.png");
  command.callback([&] { inspect(arguments, flags); });
}

void dispatch(int count, char** words) {
  CLI::App app("Compiles and runs point-cloud networks.", "pointmill");
  app.set_version_flag("--version", "pointmill " POINTMILL_VERSION);
  app.require_subcommand(0, 1);
  SharedFlags flags;
  LabelArguments label_arguments;
  EvalArguments eval_arguments;
  RunArguments run_arguments;
  BenchArguments bench_arguments;
  BuildArguments build_arguments;
  BuildArguments export_arguments;
  StudyArguments study_arguments;
  CastArguments cast_arguments;
  InspectArguments inspected;
  add_label(app, label_arguments, flags);
  add_eval(app, eval_arguments, flags);
  add_run(app, run_arguments, flags);
  add_bench(app, bench_arguments, flags);
  add_build(app, build_arguments, flags);
  add_study(app, study_arguments, flags);
  add_export(app, export_arguments, flags);
  add_cast(app, cast_arguments);
  add_inspect(app, inspected, flags);
  const std::string advice =
      "name a command: label, eval, run, bench, build, study, export, cast or inspect";
  try {
    const Words own =
        translate_autocast({words + std::min(count, 1), words + count}, cast_arguments);
    app.parse(Words(own.rbegin(), own.rend()));  // CLI11 takes them from the back.
    if (app.get_subcommands().empty()) throw UsageError(advice);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (count < 2 || !app.get_subcommands().empty()) throw UsageError(error.what());
    throw UsageError(std::string("'") + words[1] + "' is not a command; first " + advice);
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
}

}  // namespace
}  // namespace pointmill::cli

int main(int count, char** words) {
  using namespace pointmill::cli;
  watch_signals();
  try {
    dispatch(count, words);
    return 0;
  } catch (const UsageError& error) {
    tell("error", error.what());
    tell("usage", "see 'pointmill --help' or 'pointmill COMMAND --help'");
    return exit_usage;
  } catch (const ReportedFailure&) {
    return exit_failure;
  } catch (const std::bad_alloc&) {
    tell("error", "out of memory; try a smaller input");
  } catch (const std::exception& error) {
    tell("error", error.what());
  }
  return exit_failure;
}
