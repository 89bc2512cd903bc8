#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "batch/offset.h"
#include "formats/npy_view.h"
#include "formats/read_file.h"
#include "pointmill/array.h"
#include "precision/cloud_source.h"

namespace pointmill {
namespace {

class ArraySource final : public CloudSource {
 public:
  ArraySource(const std::filesystem::path& file, const CalibrationData& data,
              const Program& program) {
    const std::vector<std::int64_t> shape = arrays_.emplace_back(file).shape();
    const Operation& first = program[program.inputs[0]];
    if (shape.size() < 2 || shape.size() > 3 || shape.back() != first.channels) {
      fail("'{0}' has the shape [{1}]; the model takes [points, {2}] or [clouds, points, {2}]",
           file.string(), fmt::join(shape, ", "), first.channels);
    }
    points_ = arrays_[0].size() / first.channels;
    clouds_ = points_ == 0 ? 0 : (shape.size() == 3 ? shape[0] : 1);
    if (!data.offset.empty()) read_offset(data.offset, shape);
    for (const auto& [name, path] : data.inputs) {
      const auto named = [&](ValueId input) { return program[input].name == name; };
      if (std::none_of(program.inputs.begin() + 1, program.inputs.end(), named)) {
        fail("the model has no input '{}' besides its points", name);
      }
    }
    for (const ValueId input : std::span(program.inputs).subspan(1)) open(program[input], data);
  }

  std::int64_t clouds() const override { return clouds_; }
  std::int64_t mean_size() const override { return points_ / std::max<std::int64_t>(clouds_, 1); }

  std::array<Run, 2> split() const override {
    const std::int64_t first = clouds_ * 2 / 3;
    return {{{0, first}, {first, clouds_ - first}}};
  }

  void append(std::int64_t cloud, std::int64_t most_points, Samples& samples) override {
    const std::int64_t first = start_of(cloud);
    const std::int64_t size = start_of(cloud + 1) - first;
    if (size > most_points) thinned_to_ = most_points;
    std::vector<std::int64_t> points = spread(size, most_points);
    for (std::size_t i = 0; i < arrays_.size() && size > most_points; ++i) {
      if (!samples.inputs[i].holds_cells) continue;
      std::vector<float> cells(3 * size);
      for (std::int64_t at = 0; at < 3 * size; ++at)
        cells[at] = static_cast<float>(arrays_[i][3 * first + at]);
      points = crop(cells, most_points);
    }
    const bool spoilt = !is_finite(samples, false, cloud);
    skipped_ += std::erase_if(points, [&](std::int64_t point) {
      return spoilt || !is_finite(samples, true, first + point);
    });
    if (points.empty()) return;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      Samples::Input& input = samples.inputs[i];
      for (const std::int64_t point : input.per_point ? points : std::vector<std::int64_t>(1)) {
        const std::int64_t start = (input.per_point ? first + point : cloud) * input.channels;
        for (int channel = 0; channel < input.channels; ++channel) {
          input.values.push_back(static_cast<float>(arrays_[i][start + channel]));
        }
      }
    }
    samples.truth.resize(samples.truth.size() + points.size(), -1);
    samples.offset.push_back(std::ssize(samples.truth));
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes;
    if (skipped_ > 0) {
      notes.push_back(fmt::format("{} points with NaN or infinity were skipped", skipped_));
    }
    if (thinned_to_ > 0) {
      notes.push_back(fmt::format("clouds of more than {} points were thinned", thinned_to_));
    }
    return notes;
  }

 private:
  void read_offset(const std::filesystem::path& file, const std::vector<std::int64_t>& shape) {
    Array<std::int64_t> offset = read_npy<std::int64_t>(file);
    if (shape.size() != 2 || offset.shape.size() > 1) {
      fail("--offset takes the shape [clouds] and points of [points, channels], not [{}] and [{}]",
           fmt::join(offset.shape, ", "), fmt::join(shape, ", "));
    }
    offset_ = std::move(offset.values);
    check_offset(offset_, points_);
    clouds_ = std::ssize(offset_);
  }

  void open(const Operation& input, const CalibrationData& data) {
    const bool per_point = input.rows == point_rows;
    const char* row = per_point ? "point" : "cloud";
    if (std::ranges::count(data.inputs, input.name, &CalibrationData::Input::name) != 1) {
      fail("the model also needs input '{}', with {} values for each {}; give it once with --input",
           input.name, input.channels, row);
    }
    const auto& file =
        std::ranges::find(data.inputs, input.name, &CalibrationData::Input::name)->file;
    const NpyView& array = arrays_.emplace_back(file);
    const std::vector<std::int64_t>& shape = array.shape();
    const std::int64_t rows = per_point ? points_ : clouds_;
    const bool transposed = shape.size() >= 2 && shape.back() != input.channels && shape[0] != rows;
    if (array.size() == rows * input.channels && !transposed) return;
    fail("'{}' has the shape [{}], but input '{}' takes [{}, {}], a row for each {}", file.string(),
         fmt::join(shape, ", "), input.name, rows, input.channels, row);
  }

  std::int64_t start_of(std::int64_t cloud) const {
    if (offset_.empty()) return cloud * mean_size();
    return cloud == 0 ? 0 : offset_[cloud - 1];
  }

  bool is_finite(const Samples& samples, bool per_point, std::int64_t row) const {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Samples::Input& input = samples.inputs[i];
      for (int channel = 0; input.per_point == per_point && channel < input.channels; ++channel) {
        const auto value = static_cast<float>(arrays_[i][row * input.channels + channel]);
        if (!std::isfinite(value)) return false;
      }
    }
    return true;
  }

  std::vector<NpyView> arrays_;  ///< In the order of the program's inputs.
  std::int64_t points_ = 0;
  std::int64_t clouds_ = 0;
  std::vector<std::int64_t> offset_;  ///< Empty if the clouds are of one size.
  std::size_t skipped_ = 0;
  std::int64_t thinned_to_ = 0;
};

}  // namespace

std::unique_ptr<CloudSource> open_array(const std::filesystem::path& file,
                                        const CalibrationData& data, const Program& program) {
  return std::make_unique<ArraySource>(file, data, program);
}

std::vector<std::int64_t> array_shape(const std::filesystem::path& file) {
  return read_file(file, [](const auto& mapped) -> std::vector<std::int64_t> {
    if (!mapped->bytes().starts_with(npy_magic)) return {};
    const NpyHeader header = parse_npy_header(mapped->bytes());
    if (header.structured()) return {};
    return header.shape;
  });
}

}  // namespace pointmill
