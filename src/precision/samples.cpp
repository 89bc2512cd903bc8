#include "precision/samples.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"

namespace pointmill {

Samples Samples::for_inputs_of(const Program& program) {
  Samples samples;
  for (const ValueId input : program.inputs) {
    samples.inputs.push_back({program[input].channels, program[input].rows == point_rows});
  }
  return samples;
}

Samples Samples::without_clouds() const {
  Samples samples;
  for (const Input& input : inputs) samples.inputs.push_back({input.channels, input.per_point});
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
    auto& [channels, per_point, values] = inputs[i];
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
