#include "precision/samples.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "base/arithmetic.h"
#include "program/analysis.h"

namespace pointmill {
namespace {

// As many copies as it takes, in a square, and a crop of one more.
void append_voxels(Samples& workload, const Samples& samples, std::int64_t cloud, std::size_t input,
                   std::int64_t points) {
  const std::int64_t size = samples.size_of(cloud);
  const auto cells =
      std::span(samples.inputs[input].values).subspan(3 * samples.first_point(cloud), 3 * size);
  std::vector<std::int64_t> picks;
  while (size > 0 && std::ssize(picks) < points) {
    std::ranges::copy(crop(cells, points - std::ssize(picks)), std::back_inserter(picks));
  }
  const std::int64_t first = workload.points();
  workload.append(samples, cloud, picks);
  if (std::ssize(picks) <= size) return;
  const float side = std::ranges::max(cells) + 1;
  const auto across = static_cast<std::int64_t>(std::sqrt(divide_up(points, size))) + 1;
  for (std::int64_t point = size; point < points; ++point) {
    const auto [row, column] = std::div(point / size, across);
    float* cell = &workload.inputs[input].values[3 * (first + point)];
    cell[0] += side * static_cast<float>(row);
    cell[1] += side * static_cast<float>(column);
  }
}

}  // namespace

Samples Samples::for_inputs_of(const Program& program) {
  Samples samples;
  for (const ValueId input : program.inputs) {
    samples.inputs.push_back(
        {program[input].channels, program[input].rows == point_rows, input == find_cells(program)});
  }
  return samples;
}

Samples Samples::without_clouds() const {
  Samples samples;
  for (const Input& input : inputs)
    samples.inputs.push_back({input.channels, input.per_point, input.holds_cells});
  return samples;
}

bool Samples::has_truth() const {
  return std::ranges::any_of(truth, [](std::int32_t label) { return label >= 0; });
}

void Samples::append(const Samples& from, std::int64_t cloud) {
  append(from, cloud, spread(from.size_of(cloud), from.size_of(cloud)));
}

void Samples::append(const Samples& from, std::int64_t cloud,
                     const std::vector<std::int64_t>& points) {
  const std::int64_t first = from.first_point(cloud);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    auto& [channels, per_point, holds_cells, values] = inputs[i];
    const auto copy_row = [&](std::int64_t row) {
      const float* source = &from.inputs[i].values[row * channels];
      values.insert(values.end(), source, source + channels);
    };
    if (!per_point) {
      copy_row(cloud);
      continue;
    }
    for (const std::int64_t point : points) copy_row(first + point);
  }
  for (const std::int64_t point : points) truth.push_back(from.truth[first + point]);
  offset.push_back(std::ssize(truth));
}

std::vector<std::int64_t> spread(std::int64_t count, std::int64_t wanted) {
  std::vector<std::int64_t> picks(std::min(count, wanted));
  const std::int64_t size = std::ssize(picks);
  for (std::int64_t i = 0; i < size; ++i) picks[i] = (2 * i + 1) * count / (2 * size);
  return picks;
}

std::vector<std::int64_t> crop(std::span<const float> cells, std::int64_t wanted) {
  std::vector<std::int64_t> picks(cells.size() / 3);
  std::iota(picks.begin(), picks.end(), 0);
  if (wanted >= std::ssize(picks)) return picks;
  // A column that grows from the lowest corner. A bad cell is kept, to be reported.
  std::ranges::stable_sort(picks, {}, [&](std::int64_t voxel) {
    const float reach = std::max(cells[3 * voxel], cells[3 * voxel + 1]);
    return reach >= 0 ? reach : -1;
  });
  picks.resize(wanted);
  std::ranges::sort(picks);
  return picks;
}

Samples some_of(const Samples& samples, std::int64_t points) {
  Samples some = samples.without_clouds();
  const std::int64_t wanted = divide_up(points * samples.clouds(), samples.points());
  for (const std::int64_t cloud : spread(samples.clouds(), wanted)) some.append(samples, cloud);
  return some;
}

Samples workload_from(const Samples& samples, std::int64_t points, std::int64_t clouds) {
  Samples workload = samples.without_clouds();
  const std::vector<std::int64_t> sources = spread(samples.clouds(), clouds);
  std::vector<std::int64_t> picks(points);
  for (std::int64_t cloud = 0; cloud < clouds; ++cloud) {
    const std::int64_t source = sources[cloud % sources.size()];
    if (const auto cells = std::ranges::find(samples.inputs, true, &Samples::Input::holds_cells);
        cells != samples.inputs.end()) {
      append_voxels(workload, samples, source, cells - samples.inputs.begin(), points);
      continue;
    }
    for (std::int64_t i = 0; i < points; ++i) picks[i] = i * samples.size_of(source) / points;
    workload.append(samples, source, picks);
  }
  return workload;
}

SampleCall::SampleCall(const Program& program, const Samples& samples)
    : SampleCall(program, samples, std::vector(program.outputs.size(), true)) {}

SampleCall::SampleCall(const Program& program, const Samples& samples,
                       const std::vector<bool>& wanted)
    : outputs(program.outputs.size()), output_pointers_(outputs.size()) {
  for (const Samples::Input& input : samples.inputs) input_pointers_.push_back(input.values.data());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!wanted[i]) continue;
    const Operation& source = program[program.outputs[i].value];
    const std::int64_t rows = program.count_rows(source.rows, samples.points(), samples.clouds());
    outputs[i].resize(rows * source.channels);
    output_pointers_[i] = outputs[i].data();
  }
  call = {samples.points(), samples.clouds(), samples.offset.data(), input_pointers_,
          output_pointers_};
}

}  // namespace pointmill
