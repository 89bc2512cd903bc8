#include "precision/statistics.h"

#include <cmath>
#include <limits>

#include "base/thread_pool.h"
#include "engine/call.h"
#include "precision/plan.h"

namespace pointmill {
namespace {

constexpr std::int64_t batch_points = 1 << 13;
constexpr std::int64_t batch_clouds = 1 << 10;
// A cloud is never cut, so the layers of a large one are seen a few at a time.
constexpr std::int64_t most_values = 1 << 26;
// A covariance costs the square of the width for each row, and only its strong directions count.
constexpr std::int64_t covariance_rows = 1 << 14;
constexpr std::int64_t least_covariance_rows = 1 << 10;
constexpr int most_covariance_channels = 2048;
constexpr int task_channels = 16;  // One cache line.

float finite_magnitude(float value) {
  return std::abs(value) <= std::numeric_limits<float>::max() ? std::abs(value) : 0;
}

// Each channel belongs to one task, which sees its rows in order.
class Observer {
 public:
  Observer(int channels, std::int64_t rows)
      : channels_(channels), rows_(rows), stride_((rows / covariance_rows) | 1) {
    found_.histograms.resize(channels);
    found_.mean.resize(channels);
    if (rows < least_covariance_rows || channels > most_covariance_channels) return;
    found_.covariance.resize(channels_ * channels_);
    picked_sums_.resize(channels);
  }

  void observe(const std::vector<float>& values, ThreadPool& pool) {
    const std::int64_t rows = std::ssize(values) / channels_;
    pool.for_each((channels_ - 1) / task_channels + 1, [&](std::int64_t task, int /*thread*/) {
      const std::int64_t first = task * task_channels;
      const std::int64_t last = std::min(first + task_channels, channels_);
      count(values.data(), rows, first, last);
      if (!picked_sums_.empty()) correlate(values.data(), rows, first, last);
    });
    seen_ += rows;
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
  void count(const float* values, std::int64_t rows, std::int64_t first, std::int64_t last) {
    std::array<float, task_channels> largest{};
    std::array<double, task_channels> sums{};
    const float* end = values + rows * channels_;
    for (const float* row = values; row != end; row += channels_) {
      for (std::int64_t i = 0; i < last - first; ++i) {
        const float magnitude = finite_magnitude(row[first + i]);
        largest[i] = std::max(largest[i], magnitude);
        sums[i] += std::copysign(magnitude, row[first + i]);
      }
    }
    for (std::int64_t channel = first; channel < last; ++channel) {
      found_.histograms[channel].reach(largest[channel - first]);
      found_.mean[channel] += sums[channel - first];
    }
    for (const float* row = values; row != end; row += channels_) {
      for (std::int64_t channel = first; channel < last; ++channel) {
        found_.histograms[channel].add(finite_magnitude(row[channel]));
      }
    }
  }

  void correlate(const float* values, std::int64_t rows, std::int64_t first, std::int64_t last) {
    std::vector<double> row(last);
    for (std::int64_t at = (stride_ - seen_ % stride_) % stride_; at < rows; at += stride_) {
      std::copy_n(values + at * channels_, last, row.begin());
      for (std::int64_t i = first; i < last; ++i) {
        const double value = row[i];
        if (value == 0) continue;
        picked_sums_[i] += value;
        double* products = &found_.covariance[i * channels_];
        for (std::int64_t j = 0; j <= i; ++j) products[j] += value * row[j];
      }
    }
  }

  std::int64_t channels_;
  std::int64_t rows_;
  std::int64_t stride_;  ///< Odd, so that it does not keep step with clouds of a round size.
  std::int64_t seen_ = 0;
  std::vector<double> picked_sums_;
  InputStatistics found_;
};

// The program with the linears' inputs as its only outputs, each of them once.
Program showing_inputs(Program program) {
  program.outputs.clear();
  for (const Operation& operation : program.operations) {
    if (operation.kind != OpKind::linear) continue;
    const ValueId input = operation.operands[0];
    if (std::ranges::count(program.outputs, input, &Output::value) > 0) continue;
    program.outputs.push_back({operation.name, input});
  }
  return program;
}

std::int64_t rows_of(const Operation& operation, const Samples& samples) {
  return operation.rows == point_rows ? samples.points() : samples.clouds();
}

void observe_batch(const Program& shown, const Samples& batch, Runner& runner,
                   std::vector<Observer>& observers, ThreadPool& pool) {
  for (std::size_t next = 0; next < observers.size();) {
    std::vector<bool> wanted(observers.size());
    const std::size_t first = next;
    for (std::int64_t values = 0; next < observers.size(); wanted[next++] = true) {
      const Operation& source = shown[shown.outputs[next].value];
      values += rows_of(source, batch) * source.channels;
      if (values > most_values && next > first) break;
    }
    const SampleCall bound(shown, batch, wanted);
    runner.run(bound.call);
    for (std::size_t i = first; i < next; ++i) observers[i].observe(bound.outputs[i], pool);
  }
}

}  // namespace

Statistics gather_statistics(const Program& program, const Samples& samples, int threads,
                             const Progress& progress) {
  const std::vector<ValueId> products = products_of(program);
  Statistics statistics(products.size());
  const Program shown = showing_inputs(program);
  if (shown.outputs.empty()) return statistics;
  std::vector<Observer> observers;
  for (const Output& output : shown.outputs) {
    observers.emplace_back(shown[output.value].channels, rows_of(shown[output.value], samples));
  }

  detail::ContextState context(
      compile_engine({shown}, {{DeviceKind::cpu}, Precision::fp32, threads}));
  ThreadPool pool(resolve_threads(threads));
  for (std::int64_t cloud = 0; cloud < samples.clouds();) {
    Samples batch = samples.without_clouds();
    do {
      batch.append(samples, cloud++);
    } while (cloud < samples.clouds() && batch.clouds() < batch_clouds &&
             batch.points() + samples.size_of(cloud) <= batch_points);
    observe_batch(shown, batch, *context.runner, observers, pool);
    if (progress) progress(static_cast<double>(cloud) / static_cast<double>(samples.clouds()));
  }

  for (std::size_t i = 0; i < observers.size(); ++i) {
    const InputStatistics found = std::move(observers[i]).finish();
    for (std::size_t layer = 0; layer < products.size(); ++layer) {
      const Operation& product = program[products[layer]];
      if (product.kind == OpKind::linear && product.operands[0] == shown.outputs[i].value) {
        statistics[layer] = found;
      }
    }
  }
  return statistics;
}

}  // namespace pointmill
