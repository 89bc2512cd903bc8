#pragma once

#include <optional>

#include "study/subject.h"

namespace pointmill::studies {

/// Follows one cloud through a simulation of a planned program, up to the first value that is not
/// finite. Unset if there is none.
std::optional<Breakdown> find_breakdown(const Subject& subject, const Program& program,
                                        std::int64_t cloud);

}  // namespace pointmill::studies
