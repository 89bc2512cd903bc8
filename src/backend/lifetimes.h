#pragma once

#include <cstdint>
#include <span>

namespace pointmill {

/// Some memory that is needed from one step of a call to another, both included.
struct Lifetime {
  int first = 0;
  int last = 0;
  std::int64_t size = 0;
  std::int64_t start = 0;
};

/// Sets the starts so that no two overlap while they live, and returns the size of the whole.
/// `scratch` is as long as `all`, so that it allocates nothing.
std::int64_t place_by_lifetime(std::span<Lifetime> all, std::span<Lifetime*> scratch);

}  // namespace pointmill
