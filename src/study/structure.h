#pragma once

#include <vector>

#include "program/program.h"
#include "study/findings.h"

namespace pointmill::studies {

/// The part of the network that each value lies in. A T-Net reaches the first output only through a
/// transform's matrix. The head is what follows the last pooling of the rest.
std::vector<Part> find_parts(const Program& program);

}  // namespace pointmill::studies
