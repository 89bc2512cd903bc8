#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "formats/scan_file.h"
#include "precision/cloud_source.h"
#include "scan/samples.h"

namespace pointmill {
namespace {

// A cloud is a chunk of a window. They are ordered along the scan's longer side.
class ScanSource final : public CloudSource {
 public:
  ScanSource(const std::filesystem::path& file, const RecipeData& recipe, ThreadPool& pool)
      : table_(read_scan_file(file)), scan_(table_, recipe, pool), points_(scan_, pool) {
    const Grid& grid = points_.grid();
    window_warnings_ = scan_.check_windows(grid.windows);
    for (const Window& window : grid.windows) {
      const int step = scan_.axes()[0].count > scan_.axes()[1].count ? window.column : window.row;
      const auto count = divide_up<std::int64_t>(window.size, recipe.tiling.chunk);
      for (std::int64_t chunk = 0; chunk < count; ++chunk)
        chunks_.push_back({&window, chunk, step});
    }
    std::ranges::stable_sort(chunks_, {}, &Entry::step);
  }

  std::int64_t clouds() const override { return std::ssize(chunks_); }
  std::int64_t mean_size() const override { return scan_.recipe().tiling.chunk; }

  std::array<Run, 2> split() const override {
    if (chunks_.empty()) return {};
    // Windows this many steps apart do not overlap. The last one is pulled back to the scan's edge.
    const Tiling& tiling = scan_.recipe().tiling;
    const int apart = static_cast<int>((tiling.window + 2 * tiling.margin) / tiling.stride) + 1;
    const int last = chunks_.back().step;
    const auto reaching = [&](int step) {
      return std::ranges::lower_bound(chunks_, step, {}, &Entry::step) - chunks_.begin();
    };
    const int held_out = std::max(chunks_[chunks_.size() * 2 / 3].step, apart + 1);
    const std::int64_t first = reaching(held_out);
    return {{{0, reaching(std::min(held_out, last - 1) - apart + 1)}, {first, clouds() - first}}};
  }

  void append(std::int64_t cloud, std::int64_t /*most_points*/, Samples& samples) override {
    const auto [features, rows] =
        describe_chunk(scan_, points_, *chunks_[cloud].window, chunks_[cloud].chunk);
    std::vector<float>& values = samples.inputs[0].values;
    values.insert(values.end(), features.begin(), features.end());
    const Field* labels = table_.find("label");
    const auto classes = static_cast<double>(scan_.recipe().classes.size());
    for (const std::uint32_t row : rows) {
      const double label = labels != nullptr ? (*labels)[row] : -1;
      const bool is_class = label >= 0 && label < classes && label == std::floor(label);
      samples.truth.push_back(is_class ? static_cast<std::int32_t>(label) : -1);
    }
    samples.offset.push_back(std::ssize(samples.truth));
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = scan_.notes();
    notes.insert(notes.end(), scan_.warnings().begin(), scan_.warnings().end());
    notes.insert(notes.end(), window_warnings_.begin(), window_warnings_.end());
    return notes;
  }

 private:
  struct Entry {
    const Window* window;
    std::int64_t chunk;
    int step;  ///< Of the window, along the longer side.
  };

  PointTable table_;
  TiledScan scan_;
  HostPoints points_;
  std::vector<std::string> window_warnings_;
  std::vector<Entry> chunks_;
};

}  // namespace

std::unique_ptr<CloudSource> open_scan(const std::filesystem::path& file, const RecipeData& recipe,
                                       ThreadPool& pool) {
  return std::make_unique<ScanSource>(file, recipe, pool);
}

}  // namespace pointmill
