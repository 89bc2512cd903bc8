#include "scan/labeller.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

#include "base/fail.h"
#include "base/large_vector.h"
#include "scan/blocks.h"
#include "scan/gpu_voter.h"
#include "scan/host_voter.h"

namespace pointmill {
namespace {

// Points come and go in pieces no larger than this, which bounds the buffers on their way.
constexpr std::uint32_t piece_points = 1 << 18;

class Labeller {
 public:
  Labeller(const TiledScan& scan, const Network& network, const LabelOptions& options)
      : scan_(scan),
        network_(network),
        options_(options),
        pool_(network.threads),
        schedule_(scan.grid(), scan.recipe(), network.ignores_duplicates, network.batch_rows),
        labels_{large_vector<std::int32_t>(scan.table().size, -1),
                large_vector<float>(scan.table().size), scan.notes(), scan.warnings()} {}

  Labels label() && {
    const std::vector<Round>& rounds = schedule_.rounds();
    if (rounds.empty()) return std::move(labels_);
    const Election election{scan_, schedule_, network_, options_.seed, pool_};
    voter_ = network_.device.kind == DeviceKind::cuda ? make_gpu_voter(election)
                                                      : make_host_voter(election);
    admit_up_to(rounds.front().places.last);
    for (std::size_t index = 0; index < rounds.size(); ++index) {
      run_round(rounds[index], rounds[std::min(index + 1, rounds.size() - 1)]);
    }
    settle_up_to(admitted_);
    return std::move(labels_);
  }

 private:
  void run_round(const Round& round, const Round& next) {
    const std::span<const std::uint32_t> sizes = voter_->draw(schedule_.jobs_of(round));
    // Only a lone job can be too large for a batch, and its chunks are alike in size.
    const std::int64_t count = std::ssize(sizes);
    const std::int64_t step = std::max<std::int64_t>(count * network_.batch_rows / round.work, 1);
    for (std::int64_t first = 0; first < count; first += step) {
      const std::int64_t last = std::min(count, first + step);
      offset_.assign(sizes.begin() + first, sizes.begin() + last);
      std::partial_sum(offset_.begin(), offset_.end(), offset_.begin());
      voter_->start(first, offset_);
      // A GPU is busy now, so the host's share of the work costs no time.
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
    while (admitted_ < end) voter_->admit(take_piece(admitted_, end));
  }

  void settle_up_to(std::uint32_t end) {
    while (settled_ < end) {
      const Places places = take_piece(settled_, end);
      verdicts_.resize(places.size());
      voter_->settle(places, verdicts_.data());
      for_each_strip(pool_, places.size(), [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t point = first; point < last; ++point) {
          const std::uint32_t row = scan_.table_row(places.first + point);
          labels_.prediction[row] = verdicts_[point].prediction;
          labels_.confidence[row] = verdicts_[point].confidence;
        }
      });
    }
  }

  void report(std::int64_t done) const {
    if (!options_.progress) return;
    options_.progress(static_cast<double>(done) / static_cast<double>(schedule_.total_work()));
  }

  [[noreturn]] void fail_scores(std::uint32_t place) const {
    fail(
        "cannot label '{}': the model's scores are not finite in the window around its point {}; "
        "check the scan's units and the model's weights",
        scan_.table().name, scan_.table_row(place));
  }

  const TiledScan& scan_;
  const Network& network_;
  const LabelOptions& options_;
  ThreadPool pool_;
  Schedule schedule_;
  Labels labels_;
  std::vector<std::int64_t> offset_;
  std::vector<draw::Verdict> verdicts_;
  std::unique_ptr<Voter> voter_;
  std::uint32_t admitted_ = 0;
  std::uint32_t settled_ = 0;
  std::int64_t done_ = 0;
};

}  // namespace

Labels label_tiles(const TiledScan& scan, const Network& network, const LabelOptions& options) {
  return Labeller(scan, network, options).label();
}

}  // namespace pointmill
