#include "scan/labeller.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

#include "base/fail.h"
#include "scan/banded_points.h"
#include "scan/gpu_voter.h"
#include "scan/host_voter.h"
#include "scan/memory_plan.h"
#include "scan/resident_points.h"
#include "scan/voxels/voxel_labeller.h"

namespace pointmill {
namespace {

class Labeller {
 public:
  Labeller(const Election& election, SortedPoints& points, std::unique_ptr<Voter> voter)
      : election_(election),
        schedule_(election.schedule),
        points_(points),
        voter_(std::move(voter)) {}

  Labels label() {
    const std::vector<Round>& rounds = schedule_.rounds();
    admit_up_to(rounds.front().places.last);
    for (std::size_t index = 0; index < rounds.size(); ++index) {
      run_round(rounds[index], rounds[std::min(index + 1, rounds.size() - 1)]);
    }
    settle_up_to(admitted_);
    voter_.reset();
    return points_.take_labels();
  }

 private:
  void run_round(const Round& round, const Round& next) {
    const std::span<const std::uint32_t> sizes = voter_->draw(schedule_.jobs_of(round));
    // Only a lone job can be too large for a batch, and its chunks are alike in size.
    const std::int64_t count = std::ssize(sizes);
    const std::int64_t step =
        std::max<std::int64_t>(count * schedule_.batch_rows() / round.work, 1);
    for (std::int64_t first = 0; first < count; first += step) {
      const std::int64_t last = std::min(count, first + step);
      offset_.assign(sizes.begin() + first, sizes.begin() + last);
      std::partial_sum(offset_.begin(), offset_.end(), offset_.begin());
      voter_->start(first, offset_);
      // A GPU is busy now, so any share of the work that the host has costs no time.
      admit_up_to(next.places.last);
      settle_up_to(round.places.first);
      if (const std::optional<std::uint32_t> place = voter_->finish()) fail_scores(*place);
      report(done_ + round.work * last / count);
    }
    done_ += round.work;
  }

  /// The next places from `position` on that do not wrap around the ring. It moves past them.
  Places take_piece(std::uint32_t& position, std::uint32_t end) const {
    const std::uint32_t to_wrap = schedule_.band() - position % schedule_.band();
    const std::uint32_t first = position;
    position += std::min({end - position, to_wrap, piece_points});
    return {first, position};
  }

  void admit_up_to(std::uint32_t end) {
    while (admitted_ < end) points_.admit(take_piece(admitted_, end), voter_->ring());
  }

  void settle_up_to(std::uint32_t end) {
    while (settled_ < end) points_.settle(take_piece(settled_, end), voter_->ring());
  }

  void report(std::int64_t done) const {
    const auto& progress = election_.options.progress;
    if (progress) progress(static_cast<double>(done) / static_cast<double>(schedule_.total_work()));
  }

  [[noreturn]] void fail_scores(std::uint32_t place) const {
    election_.scan.refuse(fmt::format(
        "the model's scores are not finite in the window around its point {}; check the scan's "
        "units and the model's weights",
        points_.table_row(place)));
  }

  Election election_;
  const Schedule& schedule_;
  SortedPoints& points_;
  std::unique_ptr<Voter> voter_;
  std::vector<std::int64_t> offset_;
  std::uint32_t admitted_ = 0;
  std::uint32_t settled_ = 0;
  std::int64_t done_ = 0;
};

/// Chooses where the points are kept, and how large the batches are.
class Attempts {
 public:
  Attempts(const TiledScan& scan, const NetworkRunner& network, const LabelOptions& options)
      : scan_(scan), network_(network), options_(options) {}

  Labels label() {
    Labels labels = network_.device.kind == DeviceKind::cuda ? on_gpu() : on_host();
    labels.notes = notes_;
    labels.warnings = warnings_;
    return labels;
  }

 private:
  Labels on_host() {
    ThreadPool pool(network_.threads);
    const std::unique_ptr<HostPoints> points = sort_on_host(pool);
    return Labeller(election(), *points, make_host_voter(election(), pool)).label();
  }

  Labels on_gpu() {
    std::optional<GpuQueue> own;
    const GpuQueue& queue =
        network_.queue ? *network_.queue : own.emplace(GpuQueue::open(network_.device.index, {}));
    const auto vote = [&](const std::unique_ptr<SortedPoints>& points) {
      return Labeller(election(), *points, make_gpu_voter(election(), queue)).label();
    };
    if (!network_.in_bands && has_room_for(scan_, queue, options_)) {
      try {
        require_memory_for_gpu(scan_, network_.threads);
        std::vector<Window> windows;
        const auto points = make_resident_points(scan_, queue, network_.threads, options_, windows);
        take_windows(std::move(windows));
        return vote(points);
      } catch (const cuda::OutOfMemory&) {
        ran_out_ = true;  // The batches needed more than was left.
      }
    }
    ThreadPool pool(network_.threads);
    const std::unique_ptr<HostPoints> points = sort_on_host(pool);
    while (true) {
      try {
        return vote(make_banded_points(*points, queue));
      } catch (const cuda::OutOfMemory&) {
        shrink_batches();
      }
    }
  }

  std::unique_ptr<HostPoints> sort_on_host(ThreadPool& pool) {
    CellSort sort(scan_, pool);
    take_windows(sort.windows());
    return keep_points(election(), network_bytes_, std::move(sort), pool);
  }

  void take_windows(std::vector<Window> windows) {
    grid_.windows = std::move(windows);
    warnings_ = scan_.check_windows(grid_.windows);
    plan_batches(network_.batch_rows);
  }

  void plan_batches(std::int64_t rows) {
    schedule_.emplace(grid_, scan_.recipe(), network_.ignores_duplicates, rows);
    if (!network_.reserve) return;
    network_bytes_ = network_.reserve(schedule_->batch_rows(), schedule_->batch_clouds(), ran_out_);
  }

  void shrink_batches() {
    ran_out_ = true;
    const std::int64_t chunk = scan_.recipe().tiling.chunk;
    if (schedule_->batch_rows() <= chunk) {
      scan_.refuse(fmt::format(
          "the GPU has too little free memory even for one chunk and a band of {} points; free "
          "some, or use --device cpu",
          schedule_->band()));
    }
    plan_batches(std::max(schedule_->batch_rows() / 2, chunk));
    notes_ = {fmt::format("the GPU ran out of memory, so its batches were cut to {} rows",
                          schedule_->batch_rows())};
  }

  Election election() const { return {scan_, *schedule_, network_, options_}; }

  const TiledScan& scan_;
  const NetworkRunner& network_;
  const LabelOptions& options_;
  Grid grid_;
  std::optional<Schedule> schedule_;
  std::int64_t network_bytes_ = 0;
  bool ran_out_ = false;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

}  // namespace

Labels label_tiles(const TiledScan& scan, const NetworkRunner& network,
                   const LabelOptions& options) {
  Labels labels = scan.rows().empty() ? scan.blank_labels(options).labels()
                  : scan.voxels()     ? label_voxels(scan, network, options)
                                      : Attempts(scan, network, options).label();
  labels.warnings.insert(labels.warnings.begin(), scan.warnings().begin(), scan.warnings().end());
  return labels;
}

}  // namespace pointmill
