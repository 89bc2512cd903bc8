#include "base/mapped_file.h"
#include "fuzz/readers.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

// Seeds, and inputs that once broke their reader. Many of the faults show only under the
// sanitizers.
TEST(FuzzedInputs, AreTakenOrRefused) {
  const ScratchFolder scratch;
  int inputs = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fuzz/inputs")) {
    if (entry.is_directory()) continue;
    const std::string reader = entry.path().parent_path().filename();
    EXPECT_NO_THROW(feed_reader(reader, MappedFile(entry).bytes(), scratch.path())) << entry.path();
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace pointmill::test
