#include "support/batches.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "engine/build.h"
#include "program/analysis.h"
#include "support/voxel_networks.h"

namespace pointmill::test {

BatchView OwnedBatch::view() const {
  BatchView batch{inputs[0], offset};
  for (std::size_t i = 1; i < inputs.size(); ++i) batch.inputs.push_back({names[i], inputs[i]});
  return batch;
}

OwnedBatch random_batch(const Program& program, const std::vector<std::int64_t>& sizes,
                        unsigned seed) {
  OwnedBatch batch{{}, {}, sizes};
  std::partial_sum(sizes.begin(), sizes.end(), batch.offset.begin());
  RandomBuilder random(seed);
  const std::size_t points = sizes.empty() ? 0 : batch.offset.back();
  for (const ValueId input : program.inputs) {
    const std::size_t rows = program[input].rows == cloud_rows ? sizes.size() : points;
    batch.names.push_back(program[input].name);
    batch.inputs.push_back(random.numbers(rows * program[input].channels, -1, 1));
    if (input != find_cells(program)) continue;
    batch.inputs.back().clear();
    for (const std::int64_t size : sizes) {
      std::ranges::copy(random_cells(size, seed++), std::back_inserter(batch.inputs.back()));
    }
  }
  return batch;
}

Result run(const Program& program, const OwnedBatch& batch, const EngineOptions& options) {
  return Context(build_engine(program, options)).run(batch.view());
}

Result run_as_written(const Program& program, const OwnedBatch& batch) {
  return run(program, batch, {.device = {DeviceKind::reference}, .skipped_passes = {"all"}});
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return infinite;
  double difference = 0;
  double norm = 0;
  const float* got = actual.data();
  for (const double wanted : expected) {
    const double error = *got++ - wanted;
    difference += error * error;
    norm += wanted * wanted;
  }
  if (std::isnan(difference)) return infinite;
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

double relative_error(const Result& actual, const Result& expected) {
  double largest = 0;
  for (std::size_t i = 0; i < expected.outputs.size(); ++i) {
    largest = std::max(largest, relative_error(actual.outputs.at(i), expected.outputs[i]));
  }
  return largest;
}

bool same_bytes(std::span<const float> first, std::span<const float> second) {
  return first.size() == second.size() &&
         (first.empty() || std::memcmp(first.data(), second.data(), first.size_bytes()) == 0);
}

}  // namespace pointmill::test
