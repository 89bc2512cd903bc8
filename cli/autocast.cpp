#include "autocast.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "console.h"
#include "numbers.h"

namespace pointmill::cli {

const char* const autocast_help = R"(ModelOpt AutoCast's rules replace the search if any is given:
  -ne,--nodes_to_exclude REGEX ...    -ni,--nodes_to_include REGEX ...
  -ope,--op_types_to_exclude TYPE ... -opi,--op_types_to_include TYPE ...
  --data_max X (512)                  --init_max X (65504)
  --max_depth_of_reduction N          --init_conversion_max_bytes N
With --onnx_path FILE in place of MODEL, its other flags and its defaults apply too:
  --output_path FILE  -t,--low_precision_type fp16|bf16  -d,--calibration_data PATH
  --keep_io_types  --opset N  --log_level LEVEL
See docs/autocast.md.)";

namespace {

using Takes = PythonFlag::Takes;
using Flags = std::vector<PythonFlag>;

Flags rule_flags(std::optional<CastRules>& rules) {
  const auto chosen = [&]() -> CastRules& { return rules ? *rules : rules.emplace(); };
  const auto list = [=](const char* name, const char* short_name, Words CastRules::*field) {
    return PythonFlag{name, short_name, Takes::list, [=](auto& all) { chosen().*field = all; }};
  };
  const auto size = [=](const char* name, double CastRules::*field) {
    constexpr double most = std::numeric_limits<double>::infinity();
    return PythonFlag{name, "", Takes::one,
                      [=](auto& one) { chosen().*field = parse_number(one[0], 0.0, most); }};
  };
  const auto count = [=](const char* name, std::optional<std::int64_t> CastRules::*field) {
    return PythonFlag{name, "", Takes::one, [=](auto& one) {
                        chosen().*field = parse_number<std::int64_t>(one[0], 0, INT64_MAX);
                      }};
  };
  return {list("--nodes_to_exclude", "-ne", &CastRules::nodes_to_exclude),
          list("--nodes_to_include", "-ni", &CastRules::nodes_to_include),
          list("--op_types_to_exclude", "-ope", &CastRules::op_types_to_exclude),
          list("--op_types_to_include", "-opi", &CastRules::op_types_to_include),
          size("--data_max", &CastRules::data_max),
          size("--init_max", &CastRules::init_max),
          count("--init_conversion_max_bytes", &CastRules::init_conversion_max_bytes),
          count("--max_depth_of_reduction", &CastRules::max_depth_of_reduction)};
}

/// `choices` is empty for any text.
PythonFlag text_flag(const char* name, const char* short_name, std::string& value,
                     const Words& choices = {}) {
  return {name, short_name, Takes::one, [&value, choices](const Words& one) {
            if (!choices.empty() && std::ranges::count(choices, one[0]) == 0) {
              throw Error(fmt::format("'{}' is not one of {}", one[0], fmt::join(choices, ", ")));
            }
            value = one[0];
          }};
}

/// What only AutoCast's own spelling says, with its defaults.
struct Job {
  std::string source;
  std::string output;
  std::string type = "fp16";
  std::string data;
  std::string opset;
  std::string log_level = "INFO";
  bool keep_io_types = false;
  Words warnings;
};

Flags job_flags(Job& job) {
  const auto idle = [&job](const std::string& name, Takes takes, const char* why) {
    return PythonFlag{name, "", takes, [=, &job](const Words& /*values*/) {
                        job.warnings.push_back(name + " has no effect: " + why);
                      }};
  };
  const char* const no_plugins = "plugins are not loaded, and custom operators keep their types";
  return {text_flag("--onnx_path", "", job.source),
          text_flag("--output_path", "", job.output),
          text_flag("--low_precision_type", "-t", job.type, {"fp16", "bf16"}),
          text_flag("--calibration_data", "-d", job.data),
          text_flag("--calibrate", "", job.data),  // Our own messages advise it.
          text_flag("--opset", "", job.opset),
          text_flag("--log_level", "", job.log_level,
                    {"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"}),
          {"--keep_io_types", "", Takes::nothing, [&job](auto&) { job.keep_io_types = true; }},
          idle("--providers", Takes::list, "pointmill runs the model itself, on the CPU"),
          idle("--trt_plugins", Takes::list, no_plugins),
          idle("--trt_plugins_precision", Takes::list, no_plugins),
          idle("--calibrate_per_node", Takes::nothing, "ranges are always taken node by node"),
          idle("--use_standalone_type_inference", Takes::nothing, "pointmill always infers types")};
}

bool names_source(std::string_view word) {
  return word.starts_with("--on") &&
         std::string_view("--onnx_path").starts_with(word.substr(0, word.find('=')));
}

std::string default_output(const Job& job) {
  const std::filesystem::path source = job.source;
  std::string name = source.filename();
  if (name.find(".onnx") == std::string::npos) name += ".onnx";
  return source.parent_path() / name.insert(name.rfind(".onnx"), "." + job.type);
}

Words own_words(const Job& job, const Words& others) {
  const std::string opset = !job.opset.empty() ? job.opset : job.type == "bf16" ? "22" : "13";
  Words words{"cast", "--precision=" + job.type, "--opset=" + opset,
              "--output=" + (job.output.empty() ? default_output(job) : job.output),
              job.source.starts_with('-') ? "./" + job.source : job.source};
  if (!job.keep_io_types) words.emplace_back("--lower-io-types");
  words.insert(words.end(), others.begin(), others.end());
  if (!job.data.empty()) words.push_back("--calibrate=" + job.data);
  return words;
}

}  // namespace

Words translate_autocast(Words words, CastArguments& arguments) {
  if (words.empty()) return words;
  const bool is_cast = words[0] == "cast";
  Flags flags = rule_flags(arguments.options.rules);
  if ((!is_cast && !words[0].starts_with('-')) || std::ranges::none_of(words, names_source)) {
    return is_cast ? take_python_flags(words, flags, Prefixes::refused) : words;
  }
  if (is_cast) words.erase(words.begin());
  Job job;
  std::ranges::move(job_flags(job), std::back_inserter(flags));
  arguments.options.rules.emplace();
  const Words others = take_python_flags(words, flags, Prefixes::allowed);
  arguments.tells_notes = job.log_level == "DEBUG" || job.log_level == "INFO";
  arguments.tells_warnings = arguments.tells_notes || job.log_level == "WARNING";
  if (arguments.tells_warnings) tell_each("warning", job.warnings);
  return own_words(job, others);
}

}  // namespace pointmill::cli
