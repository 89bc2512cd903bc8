#include "scan/labeller.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "scan/chunks.h"
#include "scan/tiled_scan.h"
#include "scan/votes.h"

namespace pointmill {
namespace {

// A cloud has a cost of its own in time and memory, so a small one is charged as this many rows.
constexpr std::int64_t least_cloud_rows = 256;
constexpr int all_votes = -1;

/// One vote of one window, or all of its votes at once.
struct Job {
  std::size_t window = 0;
  int vote = 0;
};

class Labeller {
 public:
  Labeller(const PointTable& table, const RecipeData& recipe, const Network& network,
           const LabelOptions& options)
      : table_(table),
        recipe_(recipe),
        network_(network),
        options_(options),
        pool_(network.threads),
        scan_(table, recipe, pool_),
        labels_{std::vector<std::int32_t>(table.size, -1), std::vector<float>(table.size),
                scan_.notes(), scan_.warnings()},
        votes_(scan_, static_cast<int>(recipe.classes.size()), labels_, pool_),
        drawers_(pool_.threads(), ChunkDrawer(scan_.grid(), recipe.tiling.chunk, options.seed)) {}

  Labels label() && {
    const std::vector<Window>& windows = scan_.grid().windows;
    for (const Window& window : windows) total_ += cost(window) * jobs_of(window);
    std::vector<Job> jobs;
    std::int64_t rows = 0;
    for (std::size_t index = 0; index < windows.size(); ++index) {
      const Window& window = windows[index];
      for (int vote = 0; vote < jobs_of(window); ++vote) {
        if (!jobs.empty() && rows + cost(window) > network_.batch_rows) {
          run_jobs(std::exchange(jobs, {}), std::exchange(rows, 0));
        }
        jobs.push_back({index, runs_once(window) ? all_votes : vote});
        rows += cost(window);
      }
    }
    if (!jobs.empty()) run_jobs(jobs, rows);
    votes_.finish();
    return std::move(labels_);
  }

 private:
  bool runs_once(const Window& window) const {
    return network_.ignores_duplicates && window.size <= recipe_.tiling.chunk;
  }

  int jobs_of(const Window& window) const { return runs_once(window) ? 1 : recipe_.votes; }

  /// No less than the sum of what the chunks of one job are charged.
  std::int64_t cost(const Window& window) const {
    const std::int64_t chunk = runs_once(window) ? window.size : recipe_.tiling.chunk;
    return divide_up(window.size, chunk) * std::max(chunk, least_cloud_rows);
  }

  void run_jobs(const std::vector<Job>& jobs, std::int64_t work) {
    std::vector<std::vector<Chunk>> drawn(jobs.size());
    pool_.for_each(std::ssize(jobs), [&](std::int64_t index, int thread) {
      const Window& window = scan_.grid().windows[jobs[index].window];
      if (jobs[index].vote == all_votes) {
        drawn[index].push_back(drawers_[thread].draw_all_votes(window, recipe_.votes));
      } else {
        drawn[index] = drawers_[thread].draw(window, jobs[index].vote, network_.ignores_duplicates);
      }
    });
    std::vector<Chunk> chunks;
    for (std::vector<Chunk>& some : drawn) std::ranges::move(some, std::back_inserter(chunks));

    votes_.open(jobs.front().window, jobs.back().window);
    // Only a lone job can be too large for a batch, and its chunks are alike in size.
    const std::int64_t count = std::ssize(chunks);
    const std::int64_t step = std::max<std::int64_t>(count * network_.batch_rows / work, 1);
    for (std::int64_t first = 0; first < count; first += step) {
      const std::int64_t last = std::min(count, first + step);
      run_batch(std::span(chunks).subspan(first, last - first));
      const std::int64_t done = done_ + work * last / count;
      if (options_.progress) {
        options_.progress(static_cast<double>(done) / static_cast<double>(total_));
      }
    }
    done_ += work;
  }

  void run_batch(std::span<const Chunk> chunks) {
    std::vector<std::int64_t> starts{0};
    for (const Chunk& chunk : chunks) starts.push_back(starts.back() + std::ssize(chunk.rows));
    const std::size_t channels = recipe_.features.size();
    features_.resize(std::max(features_.size(), starts.back() * channels));
    pool_.for_each(std::ssize(chunks), [&](std::int64_t index, int /*thread*/) {
      scan_.write_features(chunks[index], &features_[starts[index] * channels]);
    });

    const std::vector<float> scores = network_.run(
        {std::span(features_).first(starts.back() * channels), std::span(starts).subspan(1)});

    pool_.for_each(std::ssize(chunks), [&](std::int64_t index, int /*thread*/) {
      if (votes_.cast(chunks[index], &scores[starts[index] * recipe_.classes.size()])) return;
      fail(
          "cannot label '{}': the model's scores are not finite in the window around its point {}; "
          "check the scan's units and the model's weights",
          table_.name, scan_.table_row(chunks[index].rows.front().place));
    });
  }

  const PointTable& table_;
  const RecipeData& recipe_;
  const Network& network_;
  const LabelOptions& options_;
  ThreadPool pool_;
  TiledScan scan_;
  Labels labels_;
  VoteCounter votes_;
  std::vector<ChunkDrawer> drawers_;
  std::vector<float> features_;
  std::int64_t total_ = 0;
  std::int64_t done_ = 0;
};

}  // namespace

Labels label_table(const PointTable& table, const RecipeData& recipe, const Network& network,
                   const LabelOptions& options) {
  return Labeller(table, recipe, network, options).label();
}

}  // namespace pointmill
