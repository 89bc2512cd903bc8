#include "precision/statistics.h"

#include <cmath>
#include <limits>

#include "base/thread_pool.h"
#include "engine/call.h"
#include "precision/judge.h"
#include "precision/plan.h"
#include "program/analysis.h"
#include "program/rewrite.h"

namespace pointmill {
namespace {

constexpr std::int64_t batch_points = 1 << 12;
constexpr std::int64_t batch_clouds = 1 << 10;
// A cloud is never cut, so the layers of a large one are seen a few at a time.
constexpr std::int64_t most_values = 1 << 26;
// A covariance costs the square of the width for each row, and only its strong directions count.
constexpr std::int64_t covariance_rows = 1 << 12;
constexpr std::int64_t least_covariance_rows = 1 << 10;
constexpr int most_covariance_channels = 2048;
constexpr std::int64_t task_channels = 64;

float finite_magnitude(float value) {
  return std::abs(value) <= std::numeric_limits<float>::max() ? std::abs(value) : 0;
}

class Observer {
 public:
  Observer(int channels, std::int64_t rows, Detail detail)
      : channels_(channels), rows_(rows), stride_((rows / covariance_rows) | 1), detail_(detail) {
    found_.histograms.resize(channels);
    found_.mean.resize(channels);
    if (rows < least_covariance_rows || channels > most_covariance_channels) return;
    found_.covariance.resize(channels_ * channels_);
    picked_sums_.resize(channels);
  }

  /// The channels of one task, from `first` on, in rows that follow `rows_before` others. Tasks
  /// share nothing, so threads cannot change a sum.
  void observe(const std::vector<float>& values, std::int64_t rows_before, std::int64_t first) {
    const std::int64_t rows = std::ssize(values) / channels_;
    const std::int64_t last = std::min(first + task_channels, channels_);
    measure(values.data(), rows, first, last);
    if (detail_ == Detail::histograms) count(values.data(), rows, first, last);
    if (picked_sums_.empty()) return;
    for (std::int64_t row = (stride_ - rows_before % stride_) % stride_; row < rows;
         row += stride_) {
      correlate(&values[row * channels_], first, last);
    }
  }

  InputStatistics finish() && {
    for (double& sum : found_.mean) sum /= static_cast<double>(rows_);
    const std::int64_t picked_rows = (rows_ - 1) / stride_ + 1;
    const auto picked = static_cast<double>(picked_rows);
    std::vector<double>& covariance = found_.covariance;
    for (std::int64_t i = 0; i < std::ssize(picked_sums_); ++i) {
      for (std::int64_t j = 0; j <= i; ++j) {
        covariance[j * channels_ + i] = covariance[i * channels_ + j] =
            (covariance[i * channels_ + j] - picked_sums_[i] * picked_sums_[j] / picked) / picked;
      }
    }
    if (!std::ranges::all_of(covariance, [](double entry) { return std::isfinite(entry); })) {
      covariance.clear();
    }
    return std::move(found_);
  }

 private:
  // The inner loop has a fixed length, so that the compiler vectorises it.
  void measure(const float* values, std::int64_t rows, std::int64_t first, std::int64_t last) {
    std::array<float, task_channels> own{};
    std::array<float, task_channels> largest{};
    std::array<double, task_channels> sums{};
    for (std::int64_t row = 0; row < rows; ++row) {
      std::copy_n(values + row * channels_ + first, last - first, own.begin());
      for (std::int64_t i = 0; i < task_channels; ++i) {
        const float magnitude = finite_magnitude(own[i]);
        largest[i] = largest[i] > magnitude ? largest[i] : magnitude;
        sums[i] += std::copysign(magnitude, own[i]);
      }
    }
    for (std::int64_t channel = first; channel < last; ++channel) {
      found_.histograms[channel].reach(largest[channel - first]);
      found_.mean[channel] += sums[channel - first];
    }
  }

  void count(const float* values, std::int64_t rows, std::int64_t first, std::int64_t last) {
    for (const float* row = values; row != values + rows * channels_; row += channels_) {
      for (std::int64_t channel = first; channel < last; ++channel) {
        found_.histograms[channel].add(finite_magnitude(row[channel]));
      }
    }
  }

  void correlate(const float* row, std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const double value = row[i];
      if (value == 0) continue;
      picked_sums_[i] += value;
      double* products = &found_.covariance[i * channels_];
      for (std::int64_t j = 0; j <= i; ++j) products[j] += value * row[j];
    }
  }

  std::int64_t channels_;
  std::int64_t rows_;
  std::int64_t stride_;  ///< Odd, so that it does not keep step with clouds of a round size.
  Detail detail_;
  std::vector<double> picked_sums_;
  InputStatistics found_;
};

// The program with the linears' inputs as its only outputs, each of them once.
Program showing_inputs(Program program) {
  program.outputs.clear();
  for (const Operation& operation : program.operations) {
    if (operation.kind != OpKind::linear) continue;
    const ValueId input = input_of(program, operation);
    if (std::ranges::count(program.outputs, input, &Output::value) > 0) continue;
    program.outputs.push_back({operation.name, input});
  }
  return program;
}

/// For each row set, the rows in the clouds before each one, and in all.
using RowCounts = std::vector<std::vector<std::int64_t>>;

// Only the network's grids can tell how many voxels there are.
RowCounts count_all_rows(const Program& program, const Samples& samples, int threads) {
  Builder builder(program.row_sets);
  for (const Operation& operation : program.operations) builder.append(operation);
  RowCounts counts(program.row_sets.size(), {0});
  std::vector<RowSetId> levels;
  for (RowSetId rows = 0; rows < std::ssize(counts); ++rows) {
    if (program.is_voxels(rows)) {
      levels.push_back(rows);
      builder.output("", builder.count(rows));
    }
    for (std::int64_t cloud = 0; cloud < samples.clouds(); ++cloud) {
      counts[rows].push_back(program.count_rows(rows, samples.offset[cloud], cloud + 1));
    }
  }
  if (levels.empty()) return counts;
  const Outputs found = run_on_cpu(keep_needed(builder.finish(), {}), samples, threads);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    std::vector<std::int64_t>& own = counts[levels[i]];
    for (std::size_t cloud = 0; cloud + 1 < own.size(); ++cloud) {
      own[cloud + 1] = own[cloud] + std::llround(found[i][cloud]);
    }
  }
  return counts;
}

void observe_batch(const Program& shown, const Samples& batch, const RowCounts& counts,
                   std::int64_t first_cloud, Runner& runner, std::vector<Observer>& observers,
                   ThreadPool& pool) {
  const auto source = [&](std::size_t i) -> const Operation& {
    return shown[shown.outputs[i].value];
  };
  const auto before = [&](std::size_t i) { return counts[source(i).rows][first_cloud]; };
  const SampleCall bound(shown, batch, std::vector(observers.size(), false));
  for (std::size_t next = 0; next < observers.size();) {
    Outputs outputs(observers.size());
    std::vector<float*> addresses(observers.size());
    std::vector<std::pair<std::size_t, std::int64_t>> tasks;
    for (std::int64_t values = 0; next < observers.size(); ++next) {
      const std::int64_t rows =
          counts[source(next).rows][first_cloud + batch.clouds()] - before(next);
      values += rows * source(next).channels;
      if (values > most_values && !tasks.empty()) break;
      outputs[next].resize(rows * source(next).channels);
      addresses[next] = outputs[next].data();
      for (std::int64_t first = 0; first < source(next).channels; first += task_channels) {
        tasks.emplace_back(next, first);
      }
    }
    Call call = bound.call;
    call.outputs = addresses;
    runner.run(call);
    pool.for_each(std::ssize(tasks), [&](std::int64_t task, int /*thread*/) {
      const auto [i, first] = tasks[task];
      observers[i].observe(outputs[i], before(i), first);
    });
  }
}

}  // namespace

Statistics gather_statistics(const Program& program, const Samples& samples, int threads,
                             const Progress& progress, Detail detail) {
  const std::vector<ValueId> products = products_of(program);
  Statistics statistics(products.size());
  const Program whole = showing_inputs(program);
  if (whole.outputs.empty()) return statistics;
  // It has the same outputs, but numbers its values anew.
  const Program shown = keep_needed(whole, {});
  const RowCounts counts = count_all_rows(program, samples, threads);
  std::vector<Observer> observers;
  for (const Output& output : shown.outputs) {
    const Operation& source = shown[output.value];
    observers.emplace_back(source.channels, counts[source.rows].back(), detail);
  }

  detail::ContextState context(
      compile_engine({shown}, {{DeviceKind::cpu}, Precision::fp32, threads}));
  ThreadPool pool(resolve_threads(threads));
  for (std::int64_t cloud = 0; cloud < samples.clouds();) {
    const std::int64_t first_cloud = cloud;
    Samples batch = samples.without_clouds();
    do {
      batch.append(samples, cloud++);
    } while (cloud < samples.clouds() && batch.clouds() < batch_clouds && !has_searches(program) &&
             batch.points() + samples.size_of(cloud) <= batch_points);
    observe_batch(shown, batch, counts, first_cloud, *context.runner, observers, pool);
    if (progress) progress(static_cast<double>(cloud) / static_cast<double>(samples.clouds()));
  }

  for (std::size_t i = 0; i < observers.size(); ++i) {
    const InputStatistics found = std::move(observers[i]).finish();
    for (std::size_t layer = 0; layer < products.size(); ++layer) {
      const Operation& product = program[products[layer]];
      if (product.kind == OpKind::linear && input_of(program, product) == whole.outputs[i].value) {
        statistics[layer] = found;
      }
    }
  }
  return statistics;
}

}  // namespace pointmill
