#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "pointmill/frame.h"
#include "scan/scene/outline.h"
#include "scan/tiled_scan.h"

namespace pointmill {

/// A scan in a recipe's frame, checked against what that expects, and cut into the parts that are
/// labelled one by one.
class FramedScan {
 public:
  FramedScan(const PointTable& table, RecipeData recipe, const FrameOptions& options,
             ThreadPool& pool);
  FramedScan(const FramedScan&) = delete;
  FramedScan& operator=(const FramedScan&) = delete;

  /// With the range of colour that was settled.
  const RecipeData& recipe() const { return recipe_; }
  /// Each has a table of its own. Unless the scan is trimmed or split, there is one, of every row.
  const std::deque<TiledScan>& parts() const { return parts_; }
  /// Those of the whole scan. The parts may have more.
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  using LabelPart = std::function<Labels(const TiledScan&, const LabelOptions&)>;
  /// Calls `label_part` on each part in turn, and gives the labels of the whole scan.
  Labels label(const LabelPart& label_part, const LabelOptions& options) const;

 private:
  PointTable prepare(const PointTable& table, const FrameOptions& options);
  void take_scene(const PointTable& table, const Outline& outline, FrameOptions options,
                  ThreadPool& pool);
  void take_blocks(const FrameOptions& options, ThreadPool& pool);
  void settle_colour(const PointTable& table, std::span<const Field> colours,
                     const Outline& outline, const FrameOptions& options);
  void state_frame(const PointTable& table, const FrameOptions& options, bool has_colour);
  void check_precision(const PointTable& table, const Outline& outline,
                       const FrameOptions& options);
  void state_parts();
  bool is_whole() const { return tables_.size() == 1 && !tables_.front().selection; }
  std::string prefix_of(std::size_t part) const;
  Labels label_parts(const LabelPart& label_part, const LabelOptions& options,
                     std::vector<std::string>& warnings) const;

  RecipeData recipe_;
  std::vector<std::string> warnings_;
  StepSeconds seconds_;  ///< Without those of the parts' voxels.
  PointTable view_;
  std::vector<PointTable> tables_;
  std::deque<TiledScan> parts_;
  std::vector<std::string> notes_;
};

}  // namespace pointmill
