#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/arithmetic.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(...)
#define ASAN_UNPOISON_MEMORY_REGION(...)
#endif

namespace pointmill {
namespace {

struct Register {
  std::mutex mutex;
  std::vector<const Mapping*> mappings;
};

/// Never destroyed, since a caller's static objects may hold mappings.
Register& all() {
  static auto* const list = new Register;
  return *list;
}

/// It can be read, so the address sanitizer must be told that this is a fault.
[[maybe_unused]] std::size_t rest_of_page(std::size_t size) {
  return -size % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

Mapping::Mapping(void* data, std::size_t size, Kind kind)
    : data_(static_cast<char*>(data)), size_(size), kind_(kind) {
  ASAN_POISON_MEMORY_REGION(data_ + size_, rest_of_page(size_));
  const std::lock_guard lock(all().mutex);
  all().mappings.push_back(this);
}

Mapping::~Mapping() {
  {
    const std::lock_guard lock(all().mutex);
    std::erase(all().mappings, this);
  }
  ASAN_UNPOISON_MEMORY_REGION(data_ + size_, rest_of_page(size_));
  munmap(data_, size_);
}

std::int64_t Mapping::total(Kind kind) {
  const std::lock_guard lock(all().mutex);
  std::size_t bytes = 0;
  for (const Mapping* mapping : all().mappings)
    bytes += mapping->kind_ == kind ? mapping->size_ : 0;
  return static_cast<std::int64_t>(bytes);
}

std::int64_t Mapping::touched_memory() {
  const std::lock_guard lock(all().mutex);
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  std::int64_t pages = 0;
  for (const Mapping* mapping : all().mappings) {
    if (mapping->kind_ != Kind::memory) continue;
    std::vector<unsigned char> flags(divide_up<std::size_t>(mapping->size_, page));
    if (mincore(mapping->data_, mapping->size_, flags.data()) != 0) continue;
    pages += std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1) != 0; });
  }
  return pages * page;
}

void Mapping::release_files() {
  const std::lock_guard lock(all().mutex);
  for (const Mapping* mapping : all().mappings) {
    if (mapping->kind_ == Kind::file) madvise(mapping->data_, mapping->size_, MADV_DONTNEED);
  }
}

}  // namespace pointmill
