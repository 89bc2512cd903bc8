#include "pointmill/array.h"

#include "base/atomic_file.h"

namespace pointmill {

void check_writable(const std::filesystem::path& path) { const AtomicFile never_committed(path); }

}  // namespace pointmill
