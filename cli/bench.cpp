#include "pointmill/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "batch_files.h"
#include "commands.h"
#include "console.h"
#include "json.h"

namespace pointmill::cli {
namespace {

/// Never zero: a GPU draws less power on zeros, and so runs faster than on real data.
std::vector<float> random_values(std::int64_t count, std::minstd_rand& random) {
  std::uniform_real_distribution<float> uniform(0.01F, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

/// For each cloud, a wavy sheet in no order, since scans are surfaces.
std::vector<float> surface_cells(std::int64_t points, std::int64_t clouds,
                                 std::minstd_rand& random) {
  const auto side = static_cast<std::int64_t>(std::ceil(std::sqrt(points)));
  std::vector<std::int64_t> order(points);
  std::iota(order.begin(), order.end(), 0);
  std::vector<float> cells;
  for (std::int64_t cloud = 0; cloud < clouds; ++cloud) {
    std::ranges::shuffle(order, random);
    for (const std::int64_t point : order) {
      const std::int64_t row = point / side;
      const auto x = static_cast<float>(row);
      const auto y = static_cast<float>(point % side);
      cells.insert(cells.end(), {x, y, std::round(8 + 4 * (std::sin(x / 9) + std::sin(y / 11)))});
    }
  }
  return cells;
}

void print_latency(const char* title, const Latency& latency) {
  fmt::print("{:<14}{:>12.1f}{:>12.1f}{:>8}\n", title, latency.median_microseconds,
             latency.p99_microseconds, latency.calls);
}

void print_stages(const Profile& found) {
  if (found.stages.empty()) return;
  std::size_t width = 0;
  for (const StageTiming& own : found.stages) width = std::max(width, own.stage.rows.size() + 2);
  fmt::print("\n{:<7}{:<{}}{:>10}{:>12}  {}\n", "stage", "rows", width, "µs", "of ceiling",
             "steps");
  int number = 0;
  for (const StageTiming& timing : found.stages) {
    fmt::print("{:<7}{:<{}}{:>10.1f}{:>11.0f}%  {}\n", ++number, timing.stage.rows, width,
               timing.microseconds, timing.share_of_ceiling * 100, timing.stage.summary);
  }
  fmt::print("The ceiling is {:.0f} GFLOP/s.\n", found.ceiling * 2e-9);
}

Json stage_json(const StageTiming& timing) {
  return Json::object({{"rows", timing.stage.rows},
                       {"summary", timing.stage.summary},
                       {"microseconds", timing.microseconds},
                       {"share_of_ceiling", timing.share_of_ceiling}});
}

void time_and_print(const Engine& engine, const BatchView& batch, const BenchArguments& arguments,
                    const SharedFlags& flags) {
  const std::int64_t points = std::ssize(batch.points) / engine.inputs().front().channels;
  const std::int64_t clouds = std::ssize(batch.offset);
  if (points == 0 || clouds == 0) throw Error("there are no points to time");
  const Timing timing = measure(engine, batch, arguments.seconds);
  const Profile found =
      arguments.no_stages ? Profile() : profile(engine, batch, arguments.seconds / 4);
  const double rate = static_cast<double>(points) / timing.device.median_microseconds * 1e6;
  if (flags.json) {
    return Json::object({{"microseconds", timing.device.median_microseconds},
                         {"p99_microseconds", timing.device.p99_microseconds},
                         {"host_microseconds", timing.host_to_host.median_microseconds},
                         {"host_p99_microseconds", timing.host_to_host.p99_microseconds},
                         {"points_per_second", rate},
                         {"calls", timing.device.calls},
                         {"points", points / clouds},
                         {"total_points", points},
                         {"clouds", clouds},
                         {"device", to_string(engine.device())},
                         {"hardware", engine.hardware()},
                         {"precision", to_string(engine.precision())},
                         {"stages", Json::array(found.stages, stage_json)},
                         {"ceiling_multiply_adds_per_second", found.ceiling}})
        .print();
  }
  fmt::print("{:<14}{:>12}{:>12}{:>8}\n", "", "median µs", "p99 µs", "calls");
  print_latency("device", timing.device);
  print_latency("host to host", timing.host_to_host);
  fmt::print("{} points in {} cloud{}: {:.4g} million points/s on the device\n", points, clouds,
             clouds == 1 ? "" : "s", rate / 1e6);
  print_stages(found);
}

}  // namespace

void bench(const BenchArguments& arguments, const SharedFlags& flags) {
  if (!arguments.batch.points.empty()) {
    const BatchFiles batch(arguments.batch);
    const Engine engine = load_engine(arguments.model, flags.engine);
    return time_and_print(engine, batch.view_for(engine), arguments, flags);
  }
  const std::int64_t points = arguments.points * arguments.clouds;
  if (constexpr auto most = std::numeric_limits<std::int32_t>::max(); points > most) {
    throw UsageError(fmt::format("--points times --clouds is {}; the limit is {}", points, most));
  }
  const Engine engine = load_engine(arguments.model, flags.engine);

  std::minstd_rand random;
  std::vector<std::vector<float>> values;
  for (const Port& port : engine.inputs()) {
    values.push_back(
        random_values((port.per_point ? points : arguments.clouds) * port.channels, random));
  }
  std::vector<std::int64_t> offset(arguments.clouds);
  for (std::int64_t cloud = 0; cloud < arguments.clouds; ++cloud) {
    offset[cloud] = (cloud + 1) * arguments.points;
  }
  BatchView batch{values.front(), offset};
  std::vector<float> cells;
  for (std::size_t input = 1; input < values.size(); ++input) {
    const Port& port = engine.inputs()[input];
    const bool is_cells = port.name == "grid_coord" && port.per_point && port.channels == 3;
    if (is_cells) cells = surface_cells(arguments.points, arguments.clouds, random);
    batch.inputs.push_back({port.name, is_cells ? cells : values[input]});
  }

  // 8-bit layers take only values like those that they were calibrated on.
  for (int halvings = 0; halvings < 8; ++halvings) {
    try {
      return time_and_print(engine, batch, arguments, flags);
    } catch (const OverflowError&) {
      for (std::vector<float>& input : values) {
        for (float& value : input) value /= 2;
      }
    }
  }
  throw Error("random points leave the range of this engine's layers; give a file of real POINTS");
}

}  // namespace pointmill::cli
