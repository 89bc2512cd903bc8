#include <algorithm>

#include "formats/scan_file.h"
#include "precision/cloud_source.h"
#include "scan/framed_scan.h"
#include "scan/voxels/voxel_parts.h"

namespace pointmill {
namespace {

// About a room, and a quarter of a set of samples.
constexpr std::int64_t most_crop_voxels = 1 << 17;

/// A thinned cloud would have other neighbours than a real one, so clouds are cut, and only in
/// space.
class VoxelSource final : public CloudSource {
 public:
  VoxelSource(const std::filesystem::path& file, const RecipeData& recipe,
              const CalibrationData& data, std::int64_t most_points, ThreadPool& pool)
      : scan_(read_scan_file(file, {.columns = data.columns}), recipe, data.frame, pool),
        pool_(pool),
        notes_(scan_.notes()) {
    notes_.insert(notes_.end(), scan_.warnings().begin(), scan_.warnings().end());
    for (const TiledScan& part : scan_.parts()) {
      notes_.insert(notes_.end(), part.warnings().begin(), part.warnings().end());
      if (part.voxels()) voxels_ += std::ssize(part.voxels()->groups().cells);
    }
    const std::int64_t most = std::min({most_crop_voxels, most_points, recipe.grid->part});
    add_crops(most);
    clouds_ = std::ssize(crops_);
    // Calibration gets both ends of the scan, and what lies between them is held out.
    add_crops(std::clamp<std::int64_t>(voxels_ * 2 / 5, 1, most));
    const std::int64_t count = std::ssize(crops_) - clouds_;
    const std::int64_t held_out = (count + 1) / 3;
    const auto middle = crops_.begin() + clouds_ + (count - held_out) / 2;
    std::rotate(middle, middle + held_out, crops_.end());
    sides_ = {{{clouds_, count - held_out}, {clouds_ + count - held_out, held_out}}};
  }

  std::int64_t clouds() const override { return clouds_; }
  std::int64_t mean_size() const override { return clouds_ > 0 ? voxels_ / clouds_ : 1; }
  std::array<Run, 2> split() const override { return sides_; }

  void append(std::int64_t cloud, std::int64_t /*most_points*/, Samples& samples) override {
    const auto& [scan, voxels] = crops_[cloud];
    VoxelRows rows{std::move(samples.inputs[0].values), std::move(samples.inputs[1].values)};
    scan->voxels()->append(voxels, 0, rows, pool_);
    samples.inputs[0].values = std::move(rows.features);
    samples.inputs[1].values = std::move(rows.cells);
    std::vector<std::uint32_t> kept = voxels;
    for (std::uint32_t& row : kept) row = scan->rows()[scan->voxels()->groups().point(row, 0)];
    close_cloud(scan->table(), kept, scan_.recipe(), samples);
  }

  std::vector<std::string> notes() const override { return notes_; }

 private:
  struct Crop {
    const TiledScan* scan;
    std::vector<std::uint32_t> voxels;
  };

  void add_crops(std::int64_t most) {
    for (const TiledScan& scan : scan_.parts()) {
      if (!scan.voxels()) continue;
      for (VoxelPart& part : cut_into_parts(scan.voxels()->groups().cells, most, 0)) {
        crops_.push_back({&scan, std::move(part.voxels)});
      }
    }
  }

  FramedScan scan_;
  ThreadPool& pool_;
  std::vector<std::string> notes_;
  std::int64_t voxels_ = 0;
  std::vector<Crop> crops_;  ///< The clouds, and then smaller ones for `split`.
  std::int64_t clouds_ = 0;
  std::array<Run, 2> sides_{};
};

}  // namespace

std::unique_ptr<CloudSource> open_voxels(const std::filesystem::path& file,
                                         const RecipeData& recipe, const CalibrationData& data,
                                         std::int64_t most_points, ThreadPool& pool) {
  return std::make_unique<VoxelSource>(file, recipe, data, most_points, pool);
}

}  // namespace pointmill
