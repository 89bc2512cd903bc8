#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program/program.h"

namespace pointmill::lifting {

/// A note for each node that combines a sum or mean over the points with a constant that looks as
/// if it came from the export's number of `points`. Such a constant is the same for every cloud.
std::vector<std::string> literal_counts(const Program& program, std::int64_t points);

}  // namespace pointmill::lifting
