#include "backend/cpu/harness.h"

#include <cmath>
#include <numeric>
#include <random>

namespace pointmill::cpu::test {

Values noise(std::int64_t count, unsigned seed, float scale) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-scale, scale);
  Values values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

ValueId random_linear(Builder& builder, ValueId x, int outputs) {
  const int inputs = builder[x].channels;
  const unsigned seed = 2 * builder.program().size();
  const float scale = 2 / std::sqrt(static_cast<float>(inputs));
  return builder.linear(x, noise(std::int64_t{inputs} * outputs, seed, scale),
                        noise(outputs, seed + 1));
}

Values run(const Executable& executable, const Program& program,
           const std::vector<std::int64_t>& cloud_sizes, const std::vector<Values>& inputs) {
  std::vector<std::int64_t> offset(cloud_sizes.size());
  std::partial_sum(cloud_sizes.begin(), cloud_sizes.end(), offset.begin());
  std::vector<const float*> sources;
  sources.reserve(inputs.size());
  for (const Values& input : inputs) sources.push_back(input.data());
  std::vector<Values> outputs;
  std::vector<float*> targets;
  for (const Output& output : program.outputs) {
    const Operation& port = program[output.value];
    const std::int64_t rows = port.rows == point_rows ? offset.back() : std::ssize(offset);
    targets.push_back(outputs.emplace_back(rows * port.channels, -777.F).data());
  }
  executable.make_runner()->run(
      {offset.back(), std::ssize(offset), offset.data(), sources, targets});
  Values all;
  for (const Values& output : outputs) all.insert(all.end(), output.begin(), output.end());
  return all;
}

double relative_error(const Values& actual, const Values& expected) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double{actual.at(i)} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace pointmill::cpu::test
