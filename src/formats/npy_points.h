#pragma once

#include <string_view>

#include "formats/point_table.h"

namespace pointmill {

/// An NPY file as a scan: a list of records, or a matrix whose columns are x y z, then red green
/// blue, then label. The table may point into `file`. Errors do not name the file.
PointTable parse_npy_points(std::string_view file);

}  // namespace pointmill
