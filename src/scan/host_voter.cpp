#include "scan/host_voter.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "scan/chunks.h"

namespace pointmill {
namespace {

class HostVoter final : public Voter {
 public:
  HostVoter(const Election& election, ThreadPool& pool)
      : scan_(election.scan),
        network_(election.network),
        pool_(pool),
        band_(election.schedule.band()),
        channels_(scan_.recipe().features.size()),
        classes_(scan_.recipe().classes.size()),
        indices_(band_),
        positions_(band_ * 2UL),
        point_features_(band_ * channels_),
        counts_(band_ * classes_),
        sums_(election.sums_probabilities() ? counts_.size() : 0),
        ring_{.size = band_,
              .channels = static_cast<int>(channels_),
              .classes = static_cast<int>(classes_),
              .indices = indices_.data(),
              .positions = positions_.data(),
              .features = point_features_.data(),
              .counts = counts_.data(),
              .centred_axes = scan_.centred_axes().data(),
              .sums = sums_.empty() ? nullptr : sums_.data(),
              .has_softmax = network_.has_softmax},
        drawers_(pool_.threads(),
                 ChunkDrawer(indices_, scan_.recipe().tiling.chunk, election.options.seed)) {
    features_.reserve(election.schedule.batch_rows() * channels_);
    scores_.reserve(election.schedule.batch_rows() * classes_);
  }

  const PointRing& ring() const override { return ring_; }

  std::span<const std::uint32_t> draw(std::span<const Job> jobs) override {
    chunks_.clear();
    std::vector<std::vector<Chunk>> drawn(jobs.size());
    pool_.for_each(std::ssize(jobs), [&](std::int64_t index, int thread) {
      const auto [window, vote] = jobs[index];
      if (vote == Job::all_votes) {
        drawn[index].push_back(drawers_[thread].draw_all_votes(*window, scan_.recipe().votes));
      } else {
        drawn[index] = drawers_[thread].draw(*window, vote, network_.ignores_duplicates);
      }
    });
    for (std::vector<Chunk>& some : drawn) std::ranges::move(some, std::back_inserter(chunks_));
    sizes_.clear();
    for (const Chunk& chunk : chunks_) sizes_.push_back(chunk.rows.size());
    return sizes_;
  }

  void start(std::size_t first, std::span<const std::int64_t> offset) override {
    const auto start_of = [&](std::int64_t index) { return index == 0 ? 0 : offset[index - 1]; };
    const std::span<float> features = first_of(features_, offset.back() * channels_);
    const std::span<float> scores = first_of(scores_, offset.back() * classes_);
    pool_.for_each(std::ssize(offset), [&](std::int64_t index, int /*thread*/) {
      write_features(chunks_[first + index], &features[start_of(index) * channels_]);
    });
    network_.enqueue({features, offset}, scores, nullptr);
    spoilt_.assign(offset.size(), std::nullopt);
    pool_.for_each(std::ssize(offset), [&](std::int64_t index, int /*thread*/) {
      const Chunk& chunk = chunks_[first + index];
      if (!cast(chunk, &scores[start_of(index) * classes_])) spoilt_[index] = chunk.rows[0].place;
    });
  }

  std::optional<std::uint32_t> finish() override {
    network_.check(nullptr);
    for (const std::optional<std::uint32_t> place : spoilt_) {
      if (place) return place;
    }
    return std::nullopt;
  }

 private:
  /// The buffer never shrinks, since growing it again would clear it again.
  static std::span<float> first_of(std::vector<float>& buffer, std::size_t size) {
    buffer.resize(std::max(buffer.size(), size));
    return {buffer.data(), size};
  }

  unsigned* counts_of(std::uint32_t place) { return &counts_[place % band_ * classes_]; }

  void write_features(const Chunk& chunk, float* features) const {
    const Position centre = scan_.centre_of(*chunk.window);
    for (const Row& row : chunk.rows) {
      const std::size_t entry = row.place % band_;
      const float* own = &point_features_[entry * channels_];
      for (const int axis : scan_.centred_axes()) {
        *features++ = axis < 0 ? *own : draw::centred(positions_[entry * 2 + axis], centre[axis]);
        ++own;
      }
    }
  }

  /// Returns false if a score is not finite.
  bool cast(const Chunk& chunk, const float* scores) {
    for (std::size_t number = 0; number < chunk.rows.size(); ++number) {
      // An atomic addition waits out a cache miss alone, unless the line is already on its way.
      constexpr std::size_t ahead = 16;
      if (number + ahead < chunk.rows.size()) {
        const unsigned* later = counts_of(chunk.rows[number + ahead].place);
        __builtin_prefetch(later, 1);
        __builtin_prefetch(later + classes_ - 1, 1);
      }
      const int choice = draw::choice(scores + number * classes_, static_cast<int>(classes_));
      if (choice < 0) return false;
      const Row& row = chunk.rows[number];
      // Integer sums do not depend on the order in which threads arrive.
      std::atomic_ref(counts_of(row.place)[choice])
          .fetch_add(row.weight, std::memory_order_relaxed);
      if (sums_.empty()) continue;
      unsigned long long* sums = &sums_[row.place % band_ * classes_];
      share_out(
          ring_, scores + number * classes_, choice, [&](int index, unsigned long long share) {
            std::atomic_ref(sums[index]).fetch_add(share * row.weight, std::memory_order_relaxed);
          });
    }
    return true;
  }

  const TiledScan& scan_;
  const NetworkRunner& network_;
  ThreadPool& pool_;
  std::uint32_t band_;
  std::size_t channels_;
  std::size_t classes_;
  // The ring.
  std::vector<unsigned> indices_;
  std::vector<double> positions_;
  std::vector<float> point_features_;
  std::vector<unsigned> counts_;
  std::vector<unsigned long long> sums_;
  PointRing ring_;
  // The round.
  std::vector<ChunkDrawer> drawers_;
  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> sizes_;
  // The batch.
  std::vector<float> features_;
  std::vector<float> scores_;
  std::vector<std::optional<std::uint32_t>> spoilt_;
};

}  // namespace

std::unique_ptr<Voter> make_host_voter(const Election& election, ThreadPool& pool) {
  return std::make_unique<HostVoter>(election, pool);
}

std::int64_t host_voter_bytes(const Election& election) {
  const RecipeData& recipe = election.scan.recipe();
  const Schedule& schedule = election.schedule;
  const std::int64_t row = (std::ssize(recipe.features) + std::ssize(recipe.classes)) * 4;
  const std::int64_t sums = election.sums_probabilities() ? std::ssize(recipe.classes) * 8 : 0;
  const std::int64_t batch = std::max<std::int64_t>(schedule.batch_rows(), recipe.tiling.chunk);
  // A job that is larger than a batch is alone in its round, and so always on the same thread.
  const std::int64_t drawing = schedule.largest_job() + (election.network.threads - 1) *
                                                            std::min(schedule.largest_job(), batch);
  constexpr std::int64_t index_and_position = 20;
  constexpr std::int64_t drawn_slot = 64;  // 48, and what malloc keeps of smaller windows.
  return schedule.band() * (index_and_position + row + sums) + batch * (row + 16) +
         drawing * drawn_slot;
}

}  // namespace pointmill
