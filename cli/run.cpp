#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "commands.h"
#include "console.h"
#include "json.h"
#include "output.h"
#include "pointmill/array.h"

namespace pointmill::cli {
namespace {

struct NamedFile {
  std::string name;
  std::string file;
};

NamedFile split_input(const std::string& argument) {
  const std::size_t sign = argument.find('=');
  if (sign == 0 || sign == std::string::npos) {
    throw UsageError(fmt::format("--input takes NAME=FILE.npy, not '{}'", argument));
  }
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

/// The engine sees flat values, and so cannot tell a transposed array from a right one.
void check_channels(const Array<float>& array, const std::string& file, const Port& port) {
  const std::vector<std::int64_t>& shape = array.shape;
  const bool rows = shape.size() >= 2 && shape.back() == port.channels;
  const bool flat = shape.size() < 2 && (port.channels == 1 || !port.per_point);
  const bool matrices =
      !port.per_point && shape.size() > 2 && shape[0] * port.channels == std::ssize(array.values);
  if (rows || flat || matrices) return;
  throw Error(fmt::format("'{}' has the shape [{}], but the model's input '{}' takes [{}, {}]",
                          file, fmt::join(shape, ", "), port.name,
                          port.per_point ? "points" : "clouds", port.channels));
}

std::vector<std::int64_t> find_offset(const RunArguments& arguments, const Array<float>& points) {
  const std::vector<std::int64_t>& shape = points.shape;
  if (!arguments.offset.empty()) {
    Array<std::int64_t> offset = read_npy<std::int64_t>(arguments.offset);
    if (shape.size() == 2 && offset.shape.size() <= 1) return std::move(offset.values);
    throw Error(fmt::format(
        "--offset takes the shape [clouds] and points of [points, channels], not [{}] and [{}]",
        fmt::join(offset.shape, ", "), fmt::join(shape, ", ")));
  }
  if (shape.size() == 2) return {shape[0]};
  if (shape.size() != 3) {
    throw Error(fmt::format(
        "'{}' has the shape [{}]; give [points, channels] or [clouds, points, channels]",
        arguments.points, fmt::join(shape, ", ")));
  }
  std::vector<std::int64_t> offset(shape[0]);
  for (std::int64_t cloud = 0; cloud < shape[0]; ++cloud) offset[cloud] = (cloud + 1) * shape[1];
  return offset;
}

}  // namespace

void run(const RunArguments& arguments, const SharedFlags& flags) {
  std::vector<NamedFile> named;
  std::vector<std::string> files{arguments.model, arguments.points, arguments.offset};
  if (std::filesystem::is_directory(arguments.model)) {
    for (const auto& entry : std::filesystem::directory_iterator(arguments.model)) {
      if (entry.path().extension() == ".onnx") files.push_back(entry.path().string());
    }
  }
  for (const std::string& input : arguments.inputs) {
    named.push_back(split_input(input));
    files.push_back(named.back().file);
  }
  check_output(arguments.output, files);
  const Array<float> points = read_npy<float>(arguments.points);
  const std::vector<std::int64_t> offset = find_offset(arguments, points);

  const Engine engine = load_engine(arguments.model, flags.engine);
  check_channels(points, arguments.points, engine.inputs().front());
  BatchView batch{points.values, offset};
  std::vector<Array<float>> arrays;
  arrays.reserve(named.size());
  for (const auto& [name, file] : named) {
    arrays.push_back(read_npy<float>(file));
    const auto port = std::ranges::find(engine.inputs(), name, &Port::name);
    if (port != engine.inputs().end()) check_channels(arrays.back(), file, *port);
    batch.inputs.push_back({name, arrays.back().values});
  }

  Result result = Context(engine).run(batch);
  tell_each("warning", result.warnings);
  const Port& port = engine.outputs().front();
  Array<float> output{{std::ssize(result.outputs.front()) / port.channels, port.channels},
                      std::move(result.outputs.front())};
  if (port.per_point && points.shape.size() == 3) {
    output.shape = {points.shape[0], points.shape[1], port.channels};
  }
  without_interruption([&] { write_npy(arguments.output, output); });

  tell("wrote",
       fmt::format("{}, '{}' [{}]", arguments.output, port.name, fmt::join(output.shape, ", ")));
  if (!flags.json) return;
  Json::object({{"output", arguments.output},
                {"name", port.name},
                {"shape", output.shape},
                {"device", to_string(engine.device())},
                {"precision", to_string(engine.precision())},
                {"warnings", result.warnings}})
      .print();
}

}  // namespace pointmill::cli
