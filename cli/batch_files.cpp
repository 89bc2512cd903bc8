#include "batch_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pointmill/error.h"

namespace pointmill::cli {
namespace {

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

std::vector<std::int64_t> find_offset(const BatchArguments& arguments, const Array<float>& points) {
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

CalibrationData::Input split_input(const std::string& argument) {
  const std::size_t sign = argument.find('=');
  if (sign == 0 || sign == std::string::npos) {
    throw UsageError(fmt::format("--input takes NAME=FILE.npy, not '{}'", argument));
  }
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

std::vector<std::string> files_of(const BatchArguments& arguments) {
  std::vector<std::string> files{arguments.points, arguments.offset};
  for (const std::string& input : arguments.inputs) files.push_back(split_input(input).file);
  return files;
}

BatchFiles::BatchFiles(const BatchArguments& arguments)
    : points_{"", arguments.points, read_npy<float>(arguments.points)},
      offset_(find_offset(arguments, points_.array)) {
  for (const std::string& input : arguments.inputs) {
    const auto [name, file] = split_input(input);
    others_.push_back({name, file, read_npy<float>(file)});
  }
}

BatchView BatchFiles::view_for(const Engine& engine) const {
  check_channels(points_.array, points_.file, engine.inputs().front());
  BatchView batch{points_.array.values, offset_};
  for (const auto& [name, file, array] : others_) {
    const auto port = std::ranges::find(engine.inputs(), name, &Port::name);
    if (port != engine.inputs().end()) check_channels(array, file, *port);
    batch.inputs.push_back({name, array.values});
  }
  return batch;
}

}  // namespace pointmill::cli
