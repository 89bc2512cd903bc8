#pragma once

namespace pointmill {

/// NaN in gives NaN out. Nothing in gives 0.
enum class Reduction { max, min, sum, mean };

}  // namespace pointmill
