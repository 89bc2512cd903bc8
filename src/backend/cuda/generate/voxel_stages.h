#pragma once

// How stages on voxels pass values on, and how their wide ones are shared out.

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "program/stages.h"

namespace pointmill::cuda {

/// The widest value that a stage on voxels holds whole.
constexpr int held_on_voxels = 128;

/// Pads each tap of a convolution as its packed input is. The result no longer verifies.
void pad_taps(Program& program);

/// A product on voxels that loads its input gets it packed: the stage that makes it rounds it, once
/// for all taps and for all linears of one format.
class Packing {
 public:
  Packing() = default;
  explicit Packing(const StagedProgram& staged);

  /// The linear whose packed input this one reads in that stage, if it does.
  std::optional<ValueId> owner(const Program& program, const Stage& stage, ValueId product) const;
  /// The linears whose packed input is this value.
  std::vector<ValueId> owners_of(ValueId value) const;
  /// Whether nothing reads it in FP32.
  bool is_only_packed(ValueId value) const {
    return owners_.contains(value) && !plain_.contains(value);
  }

 private:
  std::map<ValueId, std::vector<ValueId>> owners_;
  std::set<ValueId> plain_;
};

/// A deep level has few rows and many channels. If a stage's channels do not depend on each other,
/// this is how many of them a block makes; otherwise 0.
int block_columns(const Program& program, const Stage& stage);

/// The same for a stage of norms and elementwise steps on wide rows: how many channels a quad
/// takes, or 0. See SpreadTiles.
int quad_columns(const Program& program, const Stage& stage);

/// Whether an attention runs on tensor cores, and so takes and gives packed values.
bool attends_packed(const Program& program, const Operation& operation);

/// How a product takes its packed input. See PackedProduct.
struct PackedSteps {
  int taps = 1;
  int depth = 0;  ///< Of each tap.
  int count = 0;
};
/// A step has at most `most_depth` channels in all.
PackedSteps packed_steps(const Program& program, const Operation& linear, int most_depth);

}  // namespace pointmill::cuda
