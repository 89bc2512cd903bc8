#pragma once

#include <optional>
#include <vector>

#include "pointmill/engine.h"
#include "study/subject.h"

namespace pointmill::studies {

/// Times each row that has an engine, for about `seconds` on each workload. The rows take turns, so
/// that a busy or warming machine slows them alike, and `doubt` tells of times that did not repeat.
void time_rows(const Subject& subject, const std::vector<std::optional<Engine>>& engines,
               double seconds, Findings& findings, const Progress& progress);

}  // namespace pointmill::studies
