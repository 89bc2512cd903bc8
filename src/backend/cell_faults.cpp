#include "backend/cell_faults.h"

#include "base/fail.h"
#include "batch/voxel_keys.h"
#include "program/program.h"

namespace pointmill {

void fail_cell(CellFault fault, std::int64_t point) {
  if (fault == CellFault::repeated) {
    fail(
        "row {} of '{}' repeats an earlier row of its cloud, but a voxel holds one point; sample "
        "the cloud on the grid first",
        point, cells_input);
  }
  fail(
      "row {} of '{}' is not three whole numbers from 0 to {}; count each cloud's voxels from its "
      "lowest corner, and use larger ones if it spans more",
      point, cells_input, voxel_keys::most_cells - 1);
}

void check_voxel_clouds(std::int64_t clouds) {
  if (clouds <= voxel_keys::most_clouds) return;
  fail("a batch for a network on voxels holds at most {} clouds, not {}; split it",
       voxel_keys::most_clouds, clouds);
}

}  // namespace pointmill
