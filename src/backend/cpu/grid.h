#pragma once

#include <functional>
#include <vector>

#include "backend/cell_faults.h"
#include "backend/cpu/group.h"
#include "backend/cpu/kernels.h"
#include "backend/voxel_table.h"
#include "base/thread_pool.h"

namespace pointmill::cpu {

/// One level of the voxels of a group of clouds.
class Grid {
 public:
  /// Takes the fault, the cloud and the point, which count from the group's start.
  using NoteFault = std::function<void(CellFault, std::int64_t, std::int64_t)>;

  /// A voxel for each point, even if its cell is bad. `cells` is [points, 3].
  void sort_points(const float* cells, const Group& group, const NoteFault& note);
  void coarsen(const Grid& finer);

  /// One more than there are clouds.
  const std::vector<std::int64_t>& starts() const { return starts_; }
  voxel_keys::Place place(std::int64_t row) const { return voxel_keys::place_of(keys_[row]); }

  // These fill the result of an `adjacent` or a `curve`.
  void list_points(Matrix indices) const;
  void list_voxels_of_points(Matrix indices) const;
  void list_taps(const Grid& around, voxel_keys::Among among, Matrix indices,
                 ThreadPool& pool) const;
  void list_along(Curve curve, Matrix indices) const;

 private:
  void fill_table();

  std::vector<std::int64_t> starts_;
  std::vector<int> depths_;  ///< Of each cloud's curves.
  std::vector<voxel_keys::Key> keys_;
  std::vector<std::int32_t> points_;  ///< Of each voxel, on the finest level.
  std::vector<voxel_keys::Brick> bricks_;
  voxel_keys::Table table_{};
};

}  // namespace pointmill::cpu
