#include "base/large_vector.h"

#include <sys/mman.h>

#include <memory>

namespace pointmill {

void prefer_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  if (std::align(huge_page, huge_page, memory, bytes) == nullptr) return;
  madvise(memory, bytes - bytes % huge_page, MADV_HUGEPAGE);
}

}  // namespace pointmill
