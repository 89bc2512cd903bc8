#pragma once

#include "cast/survey.h"
#include "pointmill/cast.h"

namespace pointmill::casting {

/// Adds the nodes, the share that is lowered, and what could not be measured.
void report_choices(const Network& network, const Survey& survey, const Choices& choices,
                    CastReport& report);

/// For lowered inputs: names those that a Resize or a Range takes its size from.
void warn_of_rounded_sizes(const Network& network, CastReport& report);

}  // namespace pointmill::casting
