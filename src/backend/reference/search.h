#pragma once

#include <span>
#include <vector>

#include "program/program.h"

namespace pointmill::reference {

/// A search in one cloud, by comparing every pair. Rows have `channels` numbers, and the indices
/// count from the cloud's start.
std::vector<double> search(const Operation& operation, std::span<const double> among,
                           std::span<const double> queries, int channels);

/// From the values of an interpolation's four operands. Its positions have `coordinates` channels.
std::vector<double> interpolate(const Operation& operation,
                                const std::vector<std::vector<double>>& values, int coordinates);

}  // namespace pointmill::reference
