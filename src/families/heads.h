#pragma once

// A Linear, or a Sequential of linears, norms and ReLUs, told from the numbers in its names.

#include "families/family.h"

namespace pointmill::families {

/// The one module beside the backbone that has a linear. `backbone` is a prefix, and may be empty.
std::optional<std::string> find_head(const Draft& net, const std::string& backbone);

Value apply_head(Draft& net, Value x, const std::string& name);

}  // namespace pointmill::families
