#pragma once

#include <cstdint>

namespace pointmill {

/// What can be wrong with a point's cell, in the order in which it is reported.
enum class CellFault { out_of_range, repeated };

[[noreturn]] void fail_cell(CellFault fault, std::int64_t point);

/// Throws if keys cannot tell so many clouds apart.
void check_voxel_clouds(std::int64_t clouds);

}  // namespace pointmill
