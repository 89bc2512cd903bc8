#pragma once

// What Pointcept's backbones have in common: levels of voxels, spconv's layers, and heads.

#include <map>
#include <tuple>

#include "families/family.h"

namespace pointmill::families {

/// "backbone." or nothing, if there is such a layer under it.
std::optional<std::string> find_backbone(const Draft& net, const std::string& layer);

class VoxelDraft {
 public:
  /// `stem` and `stem_norm` are the first convolution and its norm.
  VoxelDraft(Draft& net, const std::string& stem, const std::string& stem_norm);

  /// The features, with a row for each voxel of level 0.
  Value features() const { return features_; }
  /// Of a value on voxels: 0 for the finest.
  int level_of(Value x) const;

  /// A submanifold convolution of size 1, 3 or 5.
  Value convolve(Value x, const std::string& name, int size);
  /// With size 2 and stride 2, and the inverse of that.
  Value convolve_down(Value x, const std::string& name);
  Value convolve_up(Value x, const std::string& name);
  /// The backbones' batch norm.
  Value norm(Value x, const std::string& name);

  /// To the next coarser level, and back.
  Value pool(Value x);
  Value unpool(Value x);

  struct Attention {
    Curve curve;
    int heads;
    int patch;
    double scale;
    std::vector<float> table;
  };
  Value attend(Value x, const std::string& name, Attention attention);

  /// Whether the checkpoint has a head for each point.
  bool has_point_head() const;
  /// Adds the checkpoint's head, if it has one, and the output. Returns what kind of network it is.
  std::string finish(Value x, const std::string& backbone);

 private:
  static constexpr int points = -1;  ///< As a level.

  ValueId grid(int level);
  ValueId taps(int among, int around, int count);
  Value value(ValueId id) const;
  Value window(Value x, int level, int count);
  Value convolve(Value x, const std::string& name, int size, int level);
  std::vector<float> read_kernel(const std::string& name, int size, int inputs);

  Draft& net_;
  detail::NetworkState& state_;
  bool outputs_last_ = false;  ///< In kernels whose taps come first.
  std::map<int, ValueId> grids_;
  std::map<std::tuple<int, int, int>, ValueId> taps_;
  std::map<std::pair<int, Curve>, ValueId> curves_;
  Value features_;
};

}  // namespace pointmill::families
