#pragma once

#include <cstddef>
#include <vector>

namespace pointmill {

/// Asks for huge pages under memory that is not yet touched. The system may decline.
void prefer_huge_pages(void* memory, std::size_t bytes);

/// Filling tens of megabytes of small pages is nearly all page faults, and on one thread.
template <typename T>
std::vector<T> large_vector(std::size_t size, const T& value = {}) {
  std::vector<T> values;
  values.reserve(size);
  prefer_huge_pages(values.data(), size * sizeof(T));
  values.resize(size, value);
  return values;
}

}  // namespace pointmill
