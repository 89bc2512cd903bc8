#pragma once

// The geometry of one object, in float64. It has at least one point, and all are finite.

#include <cstdint>
#include <vector>

#include "recipe/object_recipe.h"
#include "scan/placement.h"

namespace pointmill {

/// The points that the model sees.
std::vector<std::uint32_t> sample_object(const Coordinates& points, const ObjectRecipe& recipe,
                                         std::uint64_t seed);

/// Whether the sample reaches about as far as a fair one would.
bool spans(const Coordinates& sample, const Coordinates& all);

}  // namespace pointmill
