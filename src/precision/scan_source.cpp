#include <algorithm>
#include <cmath>
#include <deque>

#include "base/arithmetic.h"
#include "formats/scan_file.h"
#include "precision/cloud_source.h"
#include "scan/framed_scan.h"
#include "scan/samples.h"

namespace pointmill {
namespace {

struct Part {
  Part(const TiledScan& own, ThreadPool& pool) : scan(own), grid(make_grid(own, pool)) {}

  const TiledScan& scan;
  Grid grid;
};

struct Entry {
  const Part* part;
  const Window* window;
  std::int64_t chunk;
  double centre;  ///< Of the window, along the part's longer side. Parts follow one another.
};

// In the order of their centres.
void list_chunks(const Part& part, std::vector<Entry>& chunks) {
  const TiledScan& scan = part.scan;
  const std::vector<Window>& windows = part.grid.windows;
  const double start = chunks.empty() ? 0 : chunks.back().centre + scan.recipe().tiling.window;
  Position farthest{};
  for (const Window& window : windows) {
    for (const int axis : {0, 1})
      farthest[axis] = std::max(farthest[axis], scan.centre_of(window)[axis]);
  }
  const auto earlier = std::ssize(chunks);
  for (const Window& window : windows) {
    const double centre = start + scan.centre_of(window)[farthest[0] > farthest[1] ? 0 : 1];
    const auto count = divide_up<std::int64_t>(window.size, scan.recipe().tiling.chunk);
    for (std::int64_t chunk = 0; chunk < count; ++chunk)
      chunks.push_back({&part, &window, chunk, centre});
  }
  std::ranges::stable_sort(chunks.begin() + earlier, chunks.end(), {}, &Entry::centre);
}

// Puts the chunks for calibration first, then those of a band that is held out, and last those that
// overlap both. The band is in the middle if there is room, so that calibration sees the extremes
// of the coordinates.
std::array<CloudSource::Run, 2> hold_out_band(std::vector<Entry>& chunks, double window) {
  if (chunks.empty()) return {};
  const double apart = window * (1 - 1e-9);
  const auto first =
      std::ranges::lower_bound(chunks, chunks.front().centre + apart, {}, &Entry::centre);
  auto last = std::ranges::upper_bound(chunks, chunks.back().centre - apart, {}, &Entry::centre);
  if (last <= first) last = chunks.end();
  if (last == first) return {};
  const std::int64_t half = (last - first - 1) / 2;
  const std::int64_t reach = std::min(half, std::ssize(chunks) / 8);
  const double from = first[half - reach].centre;
  const double to = first[half + reach].centre;
  const auto side = [&](const Entry& entry) {
    const double distance = std::max(from - entry.centre, entry.centre - to);
    return distance >= apart ? 0 : (distance <= 0 ? 1 : 2);
  };
  std::ranges::stable_sort(chunks, {}, side);
  const std::int64_t outside = std::ranges::count(chunks, 0, side);
  return {{{0, outside}, {outside, std::ranges::count(chunks, 1, side)}}};
}

class ScanSource final : public CloudSource {
 public:
  ScanSource(const std::filesystem::path& file, const RecipeData& recipe,
             const CalibrationData& data, ThreadPool& pool)
      : scan_(read_scan_file(file, {.columns = data.columns}), recipe, data.frame, pool),
        notes_(scan_.notes()) {
    const auto note = [&](const std::vector<std::string>& more) {
      notes_.insert(notes_.end(), more.begin(), more.end());
    };
    note(scan_.warnings());
    for (const TiledScan& tiled : scan_.parts()) {
      const Part& part = parts_.emplace_back(tiled, pool);
      note(tiled.warnings());
      note(tiled.check_windows(part.grid.windows));
      list_chunks(part, chunks_);
    }
    sides_ = hold_out_band(chunks_, recipe.tiling.window);
  }

  std::int64_t clouds() const override { return std::ssize(chunks_); }
  std::int64_t mean_size() const override { return scan_.recipe().tiling.chunk; }
  std::array<Run, 2> split() const override { return sides_; }

  void append(std::int64_t cloud, std::int64_t /*most_points*/, Samples& samples) override {
    const auto& [part, window, chunk, centre] = chunks_[cloud];
    const auto [features, rows] = describe_chunk(part->scan, part->grid, *window, chunk);
    std::vector<float>& values = samples.inputs[0].values;
    values.insert(values.end(), features.begin(), features.end());
    close_cloud(part->scan.table(), rows, scan_.recipe(), samples);
  }

  std::vector<std::string> notes() const override { return notes_; }

 private:
  FramedScan scan_;
  std::vector<std::string> notes_;
  std::deque<Part> parts_;
  std::vector<Entry> chunks_;
  std::array<Run, 2> sides_{};
};

}  // namespace

void close_cloud(const PointTable& table, Points rows, const RecipeData& recipe, Samples& samples) {
  const Field* labels = table.find("label");
  const auto classes = static_cast<double>(recipe.classes.size());
  for (const std::uint32_t row : rows) {
    const double label = labels != nullptr ? (*labels)[row] : -1;
    const bool is_class = label >= 0 && label < classes && label == std::floor(label);
    samples.truth.push_back(is_class ? static_cast<std::int32_t>(label) : -1);
  }
  samples.offset.push_back(std::ssize(samples.truth));
}

std::unique_ptr<CloudSource> open_scan(const std::filesystem::path& file, const RecipeData& recipe,
                                       const CalibrationData& data, ThreadPool& pool) {
  return std::make_unique<ScanSource>(file, recipe, data, pool);
}

}  // namespace pointmill
