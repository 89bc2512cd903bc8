#include "scan/voxels/voxel_labeller.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/cuda/runtime/driver.h"
#include "base/fail.h"
#include "base/statistics.h"
#include "program/program.h"
#include "scan/blocks.h"
#include "scan/voxels/voxel_parts.h"

namespace pointmill {
namespace {

// Four cells of the coarsest level of Pointcept's backbones.
constexpr int margin_cells = 64;
// So that all the scans that share a batch stay within a model's 65,535 clouds.
constexpr std::int64_t most_fragments_at_once = 512;
constexpr std::int64_t least_part_voxels = 10'000;

class VoxelLabeller {
 public:
  VoxelLabeller(const TiledScan& scan, const NetworkRunner& network, const LabelOptions& options)
      : scan_(scan),
        cloud_(*scan.voxels()),
        groups_(cloud_.groups()),
        network_(network),
        options_(options),
        classes_(scan.recipe().classes.size()),
        in_fragments_(options.fragments || scan.recipe().grid->fragments),
        pool_(network.threads),
        store_(scan.blank_labels(options)),
        seconds_(cloud_.seconds()) {
    seconds_.mapping_back += watch_.lap();
  }

  Labels label(std::int64_t most_voxels, bool afresh) {
    const std::vector<VoxelPart> parts = cut_into_parts(groups_.cells, most_voxels, margin_cells);
    std::uint32_t most_passes = 0;
    for (const VoxelPart& part : parts) {
      most_passes = std::max(most_passes, passes_of(part));
      total_rows_ += static_cast<double>(part.voxels.size()) * passes_of(part);
    }
    for (const VoxelPart& part : parts) label_part(part, std::exchange(afresh, false));

    Labels labels = store_.labels();
    labels.seconds = seconds_;
    const std::string passes =
        in_fragments_ ? fmt::format("{} fragments", most_passes) : "one pass";
    labels.notes.push_back(
        fmt::format("its {} voxels are labelled in {}", groups_.cells.size(), passes));
    if (parts.size() == 1) return labels;
    labels.notes.push_back(fmt::format(
        "it is cut into {} overlapping parts, since the model sees at most {} voxels (grid.part) "
        "and {} cells across at once",
        parts.size(), most_voxels, highest_model_cell + 1));
    return labels;
  }

 private:
  /// In one pass, the points of a voxel share their scores.
  std::uint32_t slots_of(std::uint32_t voxel) const {
    return in_fragments_ ? groups_.count(voxel) : 1;
  }

  std::uint32_t passes_of(const VoxelPart& part) const {
    std::uint32_t most = 1;
    for (std::size_t at = 0; at < part.core; ++at) most = std::max(most, slots_of(part.voxels[at]));
    return most;
  }

  void label_part(const VoxelPart& part, bool afresh) {
    const std::int64_t rows = std::ssize(part.voxels);
    const std::int64_t passes = passes_of(part);
    const std::int64_t at_once = std::clamp<std::int64_t>(network_.batch_rows / rows, 1,
                                                          std::min(passes, most_fragments_at_once));
    first_slots_.assign(1, 0);
    for (std::size_t at = 0; at < part.core; ++at) {
      first_slots_.push_back(first_slots_.back() + slots_of(part.voxels[at]));
    }
    seconds_.grid_sampling += watch_.lap();
    reserve(rows * at_once, at_once, afresh);
    seconds_.network += watch_.lap();
    sums_.assign(first_slots_.back() * classes_, 0);
    seconds_.mapping_back += watch_.lap();
    for (std::int64_t first = 0; first < passes; first += at_once) {
      run_passes(part, first, std::min(at_once, passes - first));
    }
    settle(part);
    seconds_.mapping_back += watch_.lap();
  }

  void reserve(std::int64_t rows, std::int64_t clouds, bool afresh) {
    if (!network_.reserve || (rows <= reserved_rows_ && !afresh)) return;
    reserved_rows_ = rows;
    const std::size_t row = scan_.recipe().features.size() + 3 + classes_;
    const std::size_t buffers = (rows * row + first_slots_.back() * classes_) * sizeof(float);
    scan_.table().memory.require(
        network_.reserve(rows, clouds, afresh) + static_cast<std::int64_t>(buffers),
        fmt::format("label {} voxels of '{}' at once (the recipe's grid.part makes that fewer)",
                    rows, scan_.table().name));
  }

  void run_passes(const VoxelPart& part, std::int64_t first, std::int64_t count) {
    const std::int64_t rows = std::ssize(part.voxels);
    batch_.features.clear();
    batch_.cells.clear();
    std::vector<std::int64_t> offset;
    for (std::int64_t pass = 0; pass < count; ++pass) {
      cloud_.append(part.voxels, first + pass, batch_, pool_);
      offset.push_back((pass + 1) * rows);
    }
    seconds_.grid_sampling += watch_.lap();
    scores_.resize(count * rows * classes_);
    network_.run({batch_.features, offset, {{cells_input, batch_.cells}}}, scores_);
    seconds_.network += watch_.lap();
    for_each_strip(pool_, part.core, [&](std::int64_t begin, std::int64_t end) {
      std::vector<float> odds(classes_);
      for (std::int64_t pass = 0; pass < count; ++pass) {
        for (std::int64_t at = begin; at < end; ++at) {
          const std::uint32_t voxel = part.voxels[at];
          const std::size_t slot = first_slots_[at] + (first + pass) % slots_of(voxel);
          add_softmax(&scores_[(pass * rows + at) * classes_], voxel, odds,
                      &sums_[slot * classes_]);
        }
      }
    });
    seconds_.mapping_back += watch_.lap();
    done_rows_ += static_cast<double>(count * rows);
    if (options_.progress) options_.progress(done_rows_ / total_rows_);
    watch_.lap();
  }

  void add_softmax(const float* scores, std::uint32_t voxel, std::span<float> odds,
                   float* sums) const {
    const int best = draw::choice(scores, static_cast<int>(classes_));
    if (best < 0) {
      scan_.refuse(fmt::format(
          "the model's scores are not finite at its point {}; check the scan's units and the "
          "model's weights",
          scan_.table().file_row(scan_.rows()[groups_.point(voxel, 0)])));
    }
    float total = 0;
    for (std::size_t index = 0; index < classes_; ++index) {
      total += odds[index] =
          network_.has_softmax ? scores[index] : std::exp(scores[index] - scores[best]);
    }
    const float share = total > 0 ? 1 / total : 0;
    for (std::size_t index = 0; index < classes_; ++index) sums[index] += odds[index] * share;
  }

  std::uint32_t row_at(std::size_t place) const {
    const bool has_all = std::ssize(scan_.rows()) == scan_.table().size;
    return has_all ? groups_.points[place] : scan_.rows()[groups_.points[place]];
  }

  void settle(const VoxelPart& part) {
    const LabelColumns& labels = store_.columns();
    for_each_strip(pool_, part.core, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin; at < end; ++at) {
        const std::uint32_t voxel = part.voxels[at];
        std::span<float> shares;
        int best = 0;
        float entropy = 0;
        for (std::uint32_t member = 0; member < groups_.count(voxel); ++member) {
          if (member < slots_of(voxel)) {
            shares = {&sums_[(first_slots_[at] + member) * classes_], classes_};
            best = draw::choice(shares.data(), static_cast<int>(classes_));
            entropy = normalise(shares);
          }
          const std::size_t place = groups_.starts[voxel] + member;
          // The points of a voxel may lie anywhere in the scan.
          const std::size_t later = row_at(std::min(place + 16, groups_.points.size() - 1));
          __builtin_prefetch(labels.prediction + later, 1);
          __builtin_prefetch(labels.confidence + later, 1);
          const std::size_t row = row_at(place);
          labels.prediction[row] = best;
          labels.confidence[row] = shares[best];
          if (options_.entropy) labels.entropy[row] = entropy;
          if (options_.probabilities)
            std::ranges::copy(shares, &labels.probabilities[row * classes_]);
        }
      }
    });
  }

  /// Returns their entropy, if that is wanted.
  float normalise(std::span<float> shares) const {
    const float total = in_fragments_ ? std::reduce(shares.begin(), shares.end()) : 0;
    for (std::size_t index = 0; total > 0 && index < classes_; ++index) shares[index] /= total;
    float entropy = 0;
    for (std::size_t index = 0; options_.entropy && index < classes_; ++index) {
      if (shares[index] > 0) entropy -= shares[index] * std::log(shares[index]);
    }
    return entropy;
  }

  Stopwatch watch_;
  const TiledScan& scan_;
  const VoxelCloud& cloud_;
  const VoxelGroups& groups_;
  const NetworkRunner& network_;
  const LabelOptions& options_;
  std::size_t classes_;
  bool in_fragments_;
  ThreadPool pool_;
  LabelStore store_;
  StepSeconds seconds_;
  double total_rows_ = 0;
  double done_rows_ = 0;
  std::int64_t reserved_rows_ = 0;
  // The part.
  std::vector<std::size_t> first_slots_;  ///< For each voxel of the core.
  std::vector<float> sums_;               ///< [slots, classes]
  // The batch.
  VoxelRows batch_;
  std::vector<float> scores_;
};

}  // namespace

Labels label_voxels(const TiledScan& scan, const NetworkRunner& network,
                    const LabelOptions& options) {
  NetworkRunner own = network;
  std::int64_t most = scan.recipe().grid->part;
  const std::int64_t voxels = std::ssize(scan.voxels()->groups().cells);
  for (bool ran_out = false;; ran_out = true) {
    try {
      Labels labels = VoxelLabeller(scan, own, options).label(most, ran_out);
      if (most == scan.recipe().grid->part) return labels;
      labels.warnings.push_back(
          fmt::format("the GPU ran out of memory, so it saw at most {} voxels at once, which "
                      "changes some labels",
                      most));
      return labels;
    } catch (const cuda::OutOfMemory&) {
      // Fewer fragments at once change no label, so that comes first.
      if (std::exchange(own.batch_rows, 1) > 1) continue;
      most = std::min(most, voxels) / 2;
      if (most < least_part_voxels) {
        scan.refuse("the GPU has too little free memory for it; free some, or use --device cpu");
      }
    }
  }
}

}  // namespace pointmill
