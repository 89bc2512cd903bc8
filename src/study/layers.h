#pragma once

#include <vector>

#include "study/subject.h"

namespace pointmill::studies {

/// The nodes of the unrewritten network that have a linear, without their sensitivities.
std::vector<Layer> describe_layers(const Subject& subject);

/// Simulates each layer in 8 bits on `probe`, with all the others in FP32.
void measure_sensitivity(const Subject& subject, const Samples& probe, Findings& findings,
                         const Progress& progress);

}  // namespace pointmill::studies
