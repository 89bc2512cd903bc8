#pragma once

#include "support/networks.h"

namespace pointmill::test {

/// Between them they use every operation on voxels, and every way of tiling one.
const std::vector<Network>& voxel_networks();
Program voxel_network(const std::string& name);

/// An attention whose scores are whole powers of two, and tens of them apart.
Program sharp_attention(int heads);

/// Convolutions in an 8-bit format, in which every value is a small whole number.
Program exact_convolutions(Precision precision);

/// Distinct cells in no order, about half of those in a box.
std::vector<float> random_cells(std::int64_t count, unsigned seed);

}  // namespace pointmill::test
